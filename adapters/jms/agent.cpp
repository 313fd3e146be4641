#include "adapters/jms/agent.h"

#include <fmt/format.h>

#include "bridge/base/hash.h"
#include "bridge/base/log.h"
#include "mappings/text/text.h"

namespace topicbridge::jms {
namespace {

using namespace std::chrono_literals;

constexpr auto firstHeartbeatWithin = 60s;
constexpr size_t lastWordsBytes = 400;

}  // namespace

std::shared_ptr<Agent> Agent::of(const LinkContext& context) {
  const auto* const kept =
      context.shared ? std::any_cast<std::weak_ptr<Agent>>(context.shared.get()) : nullptr;
  if (auto agent = kept != nullptr ? kept->lock() : nullptr;
      agent && agent->link_->digest == context.config().digest)
    return agent;
  const auto join = [](const std::string& id, const std::string& suffix) { return id + suffix; };
  const std::string required = context.requiredClientId(join);
  auto agent =
      std::make_shared<Agent>(context.loop, context.link,
                              LaunchRequest{required.empty() ? context.defaultClientId() : required,
                                            hex(hashOf(context.config().name, hashOf(context.storeMark)))});
  if (context.shared) *context.shared = std::weak_ptr(agent);
  return agent;
}

Agent::Agent(Loop& loop, std::shared_ptr<const LinkConfig> link, LaunchRequest request)
    : loop_(loop), link_(std::move(link)), request_(std::move(request)), timer_(loop) {}

Obstacle Agent::check(const LinkConfig& link) {
  Loop loop;
  const auto agent = std::make_shared<Agent>(loop, std::make_shared<const LinkConfig>(link),
                                             LaunchRequest{.clientId = "check", .onlyChecks = true});
  Obstacle obstacle;
  agent->addChannel({nullptr, [&](const Failure& failure) {
                       obstacle = {failure.cause,
                                   failure.fix.empty() ? "check `classpath` and `options`" : failure.fix};
                     }});
  while (!obstacle && !agent->isReady_) loop.runOne(1s);
  return obstacle;
}

void Agent::setClientId(const std::string& id) {
  const bool differs = std::exchange(request_.clientId, id) != id;
  if (!differs || !process_ || !optionsOf(*link_).profile.inLibertyContainer) return;
  endSoon({"Liberty's client container is restarted to use the link's client id"});
}

ChannelId Agent::addChannel(Listener listener) {
  if (!process_ && !isEnding_) start();
  channels_[++lastChannel_] = std::move(listener);
  return lastChannel_;
}

void Agent::send(std::string frame) {
  if (process_) process_->send(std::move(frame));
}

void Agent::start() {
  hasSpoken_ = isReady_ = false;
  silence_ = 0s;
  lastWords_.clear();
  try {
    Launch launch = prepareLaunch(*link_, request_, folder_.emplace());
    process_.emplace(loop_, launch.program,
                     AgentProcess::Events{[this](std::string_view frame) { received(frame); },
                                          [this](std::string_view line) { printed(line); },
                                          [this](const std::string& how) { end(explainExit(how)); }});
    process_->send(std::move(launch.startFrame));
    timer_.start(1s, [this] { watch(); });
  } catch (const Problem& problem) {
    endSoon({problem.what(), problem.fix()});
  }
}

void Agent::received(std::string_view frame) {
  const auto self = shared_from_this();
  hasSpoken_ = true;
  try {
    ByteReader fields(frame);
    const auto event = static_cast<Event>(fields.number());
    const ChannelId channel = fields.number();
    const auto found = channels_.find(channel);
    if (channel == 0) {
      isReady_ = isReady_ || event == Event::ready;
      if (event == Event::failed) end(explainFailure(optionsOf(*link_), fields.text()));
    } else if (found != channels_.end() && event == Event::failed) {
      const std::string_view description = fields.text();
      log::write(log::Level::debug,
                 fmt::format("link \"{}\": {}", link_->name, withoutSecrets(optionsOf(*link_), description)));
      channels_.extract(found).mapped().failed(explainFailure(optionsOf(*link_), description));
    } else if (found != channels_.end()) {
      // The copy outlives a release of the channel.
      Listener(found->second).event(event, fields);
    }
  } catch (const MalformedBytes&) {
    end({"the Java agent has sent a malformed frame"});
  }
}

void Agent::printed(std::string_view line) {
  const std::string text = withoutSecrets(optionsOf(*link_), line);
  log::write(log::Level::debug, fmt::format("link \"{}\": Java agent output: {}", link_->name, text));
  // The lines of a stack trace are indented.
  if (text.empty() || text.starts_with('\t') || text.starts_with("NOTE: Picked up")) return;
  lastWords_ += (lastWords_.empty() ? "" : " ") + text;
  lastWords_.erase(0, lastWords_.size() - std::min(lastWords_.size(), lastWordsBytes));
}

// Counts its own turns, so that a pause of the gateway does not make the agent look silent.
void Agent::watch() {
  silence_ = process_ && process_->takeHeard() ? 0s : silence_ + 1s;
  const auto limit =
      hasSpoken_ ? std::max<std::chrono::seconds>(optionsOf(*link_).keepAlive, 3s) : firstHeartbeatWithin;
  if (silence_ < limit) {
    timer_.start(1s, [this] { watch(); });
  } else {
    end({fmt::format("the Java agent has not answered for {} s, and is restarted", limit.count())});
  }
}

Failure Agent::explainExit(const std::string& how) {
  if (lastWords_.find("OutOfMemoryError") != std::string::npos) {
    request_.afterOutOfMemory = true;
    return {"the Java agent ran out of memory, and is restarted",
            "if this happens again, raise the heap size with `java_options`, as in [-Xmx2g]"};
  }
  if (isReady_) return {fmt::format("the Java agent {}, and is restarted", how)};
  return {fmt::format("the Java agent {} as it started{}{}", how, lastWords_.empty() ? "" : ": ",
                      printable(lastWords_)),
          "check `java` and `java_options`; the agent needs Java 8 or later"};
}

// No listener may be called from inside a call of its own.
void Agent::endSoon(Failure failure) {
  process_.reset();
  isEnding_ = true;
  timer_.start(0s, [this, failure = std::move(failure)] { end(failure); });
}

void Agent::end(Failure failure) {
  const auto self = shared_from_this();
  failure.agentEnded = true;
  timer_.cancel();
  process_.reset();
  folder_.reset();
  isEnding_ = false;
  // A connection comes before its consumers, and releases them. A later channel is the next process's.
  for (const ChannelId last = lastChannel_; !channels_.empty() && channels_.begin()->first <= last;)
    channels_.extract(channels_.begin()).mapped().failed(failure);
}

}  // namespace topicbridge::jms
