#include "bridge/waiting_room.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace topicbridge {
namespace {

// A topic that is being created automatically is missing for a moment, which is not worth a word.
constexpr std::chrono::milliseconds worthReporting{1500};

// With more seats than this, they are looked at only now and then, and only so many are tried at a time.
constexpr size_t fewSeats = 64;
constexpr std::chrono::milliseconds lookInterval{50};

std::string nameOf(const Queue& route, std::string_view address) {
  return fmt::format("{}@{}", route.definition.name, address);
}

}  // namespace

WaitingRoom::WaitingRoom(Queues& queues, Observer& observer, const std::string& link)
    : queues_(queues), observer_(observer) {
  for (Queue* queue : queues.all()) {
    if (queue->parent != nullptr && queue->definition.to == link)
      seats_[queue->definition.name].queue = queue;
  }
}

WaitingRoom::Seat* WaitingRoom::find(const Queue& route, std::string_view address) {
  if (route.children.empty()) return nullptr;
  const auto found = seats_.find(nameOf(route, address));
  return found == seats_.end() ? nullptr : &found->second;
}

WaitingRoom::Seat* WaitingRoom::open(Queue& route, std::string_view address) {
  if (Seat* known = find(route, address)) return known;
  if (seats_.size() >= maxAddresses) return nullptr;
  QueueDefinition definition = route.definition;
  definition.name = nameOf(route, address);
  definition.parentName = route.definition.name;
  definition.waitingFor = address;
  Seat& seat = seats_[definition.name];
  seat.queue = &queues_.open(definition);
  seat.nextTry = seat.since + seat.backoff.next();
  return &seat;
}

void WaitingRoom::refused(Seat& seat, const std::string& reason) {
  const Clock::time_point now = Clock::now();
  seat.available = false;
  seat.nextTry = now + seat.backoff.next();
  if (now - seat.since < worthReporting) return;
  const QueueDefinition& definition = seat.queue->definition;
  observer_.notice(definition.name,
                   Notice{Notice::Weight::degraded,
                          fmt::format("messages of mapping \"{}\" wait: {}", definition.mapping, reason)});
}

void WaitingRoom::accepted(Seat& seat) {
  if (std::exchange(seat.available, true)) return;
  seat.backoff.reset();
  observer_.notice(seat.queue->definition.name, std::nullopt);
}

std::vector<WaitingRoom::Seat*> WaitingRoom::due() {
  std::vector<Seat*> due;
  const Clock::time_point now = Clock::now();
  if (seats_.size() > fewSeats && now < nextLook_) return due;
  nextLook_ = now + lookInterval;
  size_t trying = 0;
  for (auto at = seats_.begin(); at != seats_.end();) {
    Seat& seat = at->second;
    // The sink refuses the address until a retry goes through, so an emptied seat stays until then.
    if (seat.available && !seat.sending && seat.onTheWay == 0 && seat.queue->depth == 0) {
      queues_.remove(*seat.queue);
      at = seats_.erase(at);
      continue;
    }
    if (seat.queue->depth == 0) observer_.notice(at->first, std::nullopt);
    if (!seat.sending && seat.queue->depth > 0 && seat.nextTry <= now) due.push_back(&seat);
    if (seat.sending && !seat.available) ++trying;
    ++at;
  }
  const auto doubtful = std::ranges::partition(due, &Seat::available);
  std::ranges::sort(doubtful, {}, &Seat::nextTry);
  due.resize(due.size() - doubtful.size() + std::min(doubtful.size(), fewSeats - std::min(trying, fewSeats)));
  return due;
}

}  // namespace topicbridge
