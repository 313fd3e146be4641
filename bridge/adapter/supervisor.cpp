#include "bridge/adapter/supervisor.h"

#include "bridge/base/log.h"

namespace topicbridge {
namespace {

// A connection that ends sooner does not reset the backoff, or a broker that hangs up at once would be
// hammered.
constexpr std::chrono::seconds steadyAfter{5};
constexpr size_t maxCausesLogged = 20;
// Another client with the same id, once pushed out, comes back within the longest backoff and pushes in turn.
constexpr std::chrono::seconds rivalReturnsWithin{12};
// More than the three connections that a poison message can end before it is suspected.
constexpr unsigned roundsOfFight = 5;
const std::string rivalSubject = "rival";

}  // namespace

Supervisor::Supervisor(Loop& loop, std::string label, Task changed, bool exclusiveIds)
    : clock_(loop),
      label_(std::move(label)),
      changed_(std::move(changed)),
      exclusiveIds_(exclusiveIds),
      retry_(loop),
      steady_(loop) {}

void Supervisor::start(Task connect) {
  connect_ = std::move(connect);
  connect_();
}

void Supervisor::stop() {
  connect_ = nullptr;
  retry_.cancel();
}

void Supervisor::retryAtOnce() {
  if (!retry_.running()) return;
  shortConnections_ = 0;
  backoff_.reset();
  retry_.start(std::chrono::milliseconds(10), connect_);
}

void Supervisor::up(const std::string& where) {
  if (isUp()) return;
  log::info("{} is up at {}", label_, where);
  state_ = State::up;
  upSince_ = clock_.now();
  cause_.clear();
  causesLogged_.clear();
  where_ = where;
  steady_.start(rivalReturnsWithin, [this] {
    shortConnections_ = 0;
    notice(rivalSubject, std::nullopt);
  });
  changed_();
}

// Few brokers say that another client has taken the id, so the pattern has to tell.
void Supervisor::watchForRival() {
  if (!isUp()) return;
  shortConnections_ = steady_.running() ? shortConnections_ + 1 : 0;
  steady_.cancel();
  if (!exclusiveIds_ || shortConnections_ < roundsOfFight) return;
  notice(
      rivalSubject,
      Notice{Notice::Weight::degraded,
             fmt::format("the connection to {} keeps being ended soon after it is made, as when two gateways "
                         "are fighting over one client id; give each its own `client_id` and data folder",
                         where_)});
}

void Supervisor::down(const std::string& cause) {
  if (connect_) watchForRival();
  history_ = {history_.failures + 1, cause, clock_.wallClockMs()};
  if (isUp() && clock_.now() - upSince_ >= steadyAfter) backoff_.reset();
  state_ = State::down;
  cause_ = cause;
  if (connect_) {
    if (causesLogged_.size() < maxCausesLogged && causesLogged_.insert(cause).second) {
      log::warning("{} is down, and will keep trying: {}", label_, cause);
    }
    retry_.start(backoff_.next(clock_), connect_);
  }
  changed_();
}

void Supervisor::notice(const std::string& subject, std::optional<Notice> notice) {
  const auto known = notices_.find(subject);
  if (!notice) {
    if (known == notices_.end()) return;
    if (noticesLogged_.erase(subject) > 0) log::info("{}: resolved: {}", label_, known->second.text);
    notices_.erase(known);
  } else if (known == notices_.end() || known->second.text != notice->text) {
    // A notice that comes and goes, as while a full address drains, is logged once a minute.
    if (throttle_.allows(notice->text)) {
      log::warning("{}: {}", label_, notice->text);
      noticesLogged_.insert(subject);
    }
    notices_[subject] = std::move(*notice);
  }
}

}  // namespace topicbridge
