#pragma once

#include <proton/event.h>

#include <memory>
#include <set>
#include <unordered_map>
#include <vector>

#include "adapters/amqp/listener/client_link.h"

namespace topicbridge::amqp {

// The sessions and links of a client that has been let in. Each answer waits for what it confirms to be
// synced.
class Links : private LinkHost {
 public:
  static constexpr size_t maxLinks = 2000;
  static constexpr std::uint64_t maxUnfinishedBytes = 256 * mebibyte;

  struct Parts {
    Gateway& gateway;
    Wire& wire;
    Conversion& conversion;
    Allowance& allowance;  // Of all connections.
    std::uint64_t maxMessageBytes;
    std::function<void(Task)> afterStored;
    std::function<void(const Refusal&)> report;
  };

  // `product` is what the client says that it is.
  Links(const Parts& parts, Application application, std::string_view product);

  // Throws Refusal if the connection must be closed.
  void handle(pn_event_t* event);
  // No more events are waiting.
  void handled();
  // Call before destroying it.
  void endAll(Parting parting);

 private:
  void afterStored(Task task) override { parts_.afterStored(std::move(task)); }
  void whenStored(pn_link_t* link, Task task) override;
  void awaitRoom(pn_link_t* link) override { awaitingRoom_.insert(link); }
  void dismiss(pn_link_t* link, const Refusal& refusal) override;
  void report(const Refusal& refusal) override { parts_.report(refusal); }

  [[nodiscard]] ClientLink* find(pn_link_t* link) const;
  void attach(pn_link_t* link);
  std::shared_ptr<ClientLink> make(pn_link_t* link);
  void detach(pn_link_t* link, bool closed);
  void end(pn_link_t* link, Parting parting);
  void endEach(const pn_session_t* onlyOf, Parting parting);

  Parts parts_;
  BusClient client_;
  Allowance allowance_;
  Transactions transactions_;
  LinkTools tools_;
  // Null for one that has been refused or dismissed, until the client detaches it.
  std::unordered_map<pn_link_t*, std::shared_ptr<ClientLink>> links_;
  std::vector<std::shared_ptr<ClientLink>> ended_;
  std::set<pn_link_t*> awaitingRoom_;
};

}  // namespace topicbridge::amqp
