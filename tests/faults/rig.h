#pragma once

#include <deque>
#include <functional>
#include <thread>

#include "tests/faults/sites.h"

namespace topicbridge::faults {

// A site, with the suite's own publisher and subscriber there. Each connects again until it is stopped.
struct Station {
  std::unique_ptr<Site> site;
  Ledger* outgoing = nullptr;
  Ledger* incoming = nullptr;
  Reading reading;
  std::jthread feeder;
  std::jthread reader;

  void startFeeder();
  void startReader();
  void record(std::string_view body, Proof proof) const;
};

struct Link {
  std::string name;
  Gateway& gateway;
  Station& station;
  const Path& path;
  Ledger& ledger;  // Of the path's first direction.
  Side side;       // In that direction.
  Site::Door door;
  std::unique_ptr<Proxy> proxy;

  [[nodiscard]] bool reads() const { return side == Side::source || path.twoWay; }
  [[nodiscard]] bool writes() const { return side == Side::target || path.twoWay; }
  [[nodiscard]] Kind kind() const { return station.site->plan().kind; }
  [[nodiscard]] KafkaSite& kafka() const { return dynamic_cast<KafkaSite&>(*station.site); }
};

// All that one case runs: its gateways, their links through proxies, the brokers, and the traffic.
class Rig {
 public:
  struct Setting {
    std::string program;
    std::filesystem::path folder;
    std::uint64_t seed;
    std::string root;     // Of topics. No other case on these servers has it.
    JavaServers* shared;  // Unless the case has its own.
  };

  Rig(const Case& spec, const Setting& setting);
  void start();

  // Throws Broken if a gateway exits, or if `what` does not come about.
  void await(const std::string& what, const std::function<bool()>& condition);
  // The same, but returns whether it came about in that time.
  bool within(std::chrono::seconds time, const std::function<bool()>& condition);
  // Until each stream has delivered a message that is sent from now on.
  void awaitProgress();
  // Until each path has delivered that share of its messages.
  void awaitShare(double share);
  // Has each feeder send a burst, and returns as the first one does, if it can.
  void surge();
  // Stops the traffic, waits for what is under way, and reads the audits.
  void drain();
  void readDeadLetters();
  [[nodiscard]] Tally tally(bool final) const;
  [[nodiscard]] std::string evidence() const;
  // Each flow's count, after a space.
  [[nodiscard]] std::string issued() const;
  // All that was issued before this has arrived or never will, as of the last awaitProgress().
  [[nodiscard]] Number settled(const Ledger& ledger) const { return settled_.at(&ledger); }

  [[nodiscard]] const Case& spec() const { return spec_; }
  std::deque<Gateway>& gateways() { return gateways_; }
  std::deque<Station>& stations() { return stations_; }
  std::deque<Link>& links() { return links_; }

 private:
  void lay(const Path& path);
  Station& addStation(const Path& path, size_t stop);
  Ledger& addLedger(const Path& path, Station& from, Station& to);
  // Returns the name by which a mapping knows the station.
  std::string connect(Gateway& gateway, Station& station, const Path& path, Ledger& ledger, Side side);
  Gateway& gateway(size_t index);

  const Case& spec_;
  Setting setting_;
  std::optional<JavaServers> ownServers_;
  std::deque<Ledger> ledgers_;
  std::map<const Ledger*, std::uint64_t> quotas_;
  std::map<const Ledger*, Number> settled_;
  std::deque<Gateway> gateways_;
  std::deque<Station> stations_;
  std::deque<Link> links_;
};

}  // namespace topicbridge::faults
