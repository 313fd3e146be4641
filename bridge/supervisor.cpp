#include "bridge/supervisor.h"

#include "bridge/log.h"

namespace topicbridge {
namespace {

// A connection that ends sooner does not reset the backoff, or a broker that hangs up at once would be
// hammered.
constexpr std::chrono::seconds steadyAfter{5};
constexpr size_t maxCausesLogged = 20;

}  // namespace

Supervisor::Supervisor(Loop& loop, std::string label, Task changed)
    : label_(std::move(label)), changed_(std::move(changed)), retry_(loop) {}

void Supervisor::start(Task connect) {
  connect_ = std::move(connect);
  connect_();
}

void Supervisor::stop() {
  connect_ = nullptr;
  retry_.cancel();
}

void Supervisor::up(const std::string& where) {
  if (isUp()) return;
  log::info("{} is up at {}", label_, where);
  state_ = State::up;
  upSince_ = Clock::now();
  cause_.clear();
  causesLogged_.clear();
  changed_();
}

void Supervisor::down(const std::string& cause) {
  if (isUp() && Clock::now() - upSince_ >= steadyAfter) backoff_.reset();
  state_ = State::down;
  cause_ = cause;
  if (connect_) {
    if (causesLogged_.size() < maxCausesLogged && causesLogged_.insert(cause).second) {
      log::warning("{} is down, and will keep trying: {}", label_, cause);
    }
    retry_.start(backoff_.next(), connect_);
  }
  changed_();
}

void Supervisor::notice(const std::string& subject, std::optional<Notice> notice) {
  const auto known = notices_.find(subject);
  if (!notice) {
    if (known == notices_.end()) return;
    log::info("{}: no longer so: {}", label_, known->second.text);
    notices_.erase(known);
  } else if (known == notices_.end() || known->second.text != notice->text) {
    log::warning("{}: {}", label_, notice->text);
    notices_[subject] = std::move(*notice);
  }
}

}  // namespace topicbridge
