#pragma once

#include <deque>
#include <string>
#include <vector>

#include "bridge/bus/bus.h"
#include "bridge/counters.h"
#include "bridge/dead_letters.h"
#include "bridge/echo_ledger.h"
#include "bridge/router.h"
#include "bridge/store/queues.h"
#include "bridge/trimmer.h"

namespace topicbridge {

// What every link of a gateway shares. Threading: use only on the loop.
struct Core {
  Core(Loop& eventLoop, const DataFolder& folder, const Config& config);

  Loop& loop;
  std::string gateway;
  unsigned maxHops;
  Plan plan;
  Router router;
  Store store;
  std::string mark;  // Random, and as old as the store.
  Queues queues;
  Counters counters;
  DeadLetters deadLetters;
  Bus bus;
  Trimmer trimmer;
  std::vector<Queue*> queueOfRoute;
  std::deque<EchoLedger> ledgerOfLink;
};

}  // namespace topicbridge
