#pragma once

#include <span>

#include "bridge/bus/fan_out.h"
#include "bridge/ingress/route_queues.h"
#include "bridge/ingress/tracer.h"
#include "bridge/routing/router.h"

namespace topicbridge {

// What the tracer is told of one message. It costs one test while nobody watches.
class TraceEntry {
 public:
  TraceEntry(Tracer& tracer, const Plan& plan, size_t link, const Message& message, bool counts = true)
      : tracer_(tracer), plan_(plan) {
    if (tracer.active() && counts) [[unlikely]]
      begin(link, message);
  }
  ~TraceEntry() {
    if (event_) tracer_.add(std::move(*event_));
  }
  TraceEntry(const TraceEntry&) = delete;
  TraceEntry& operator=(const TraceEntry&) = delete;

  explicit operator bool() const { return event_ != nullptr; }
  void decide(const char* outcome, std::string_view detail) {
    if (event_) event_->decisions.push_back({outcome, "", std::string(detail)});
  }
  // Call these two only if the entry is wanted.
  void skipped(const std::vector<Skipped>& routes, const FanOut& fanOut, JsonFields& json);
  void queued(std::string_view id, std::span<const Delivery> deliveries, const RouteQueues& routes,
              const FanOut& fanOut);

 private:
  void begin(size_t link, const Message& message);

  Tracer& tracer_;
  const Plan& plan_;
  std::unique_ptr<Tracer::Event> event_;
};

}  // namespace topicbridge
