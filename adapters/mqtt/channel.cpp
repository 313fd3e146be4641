#include "adapters/mqtt/channel.h"

#include <cstring>

#include "mappings/units.h"

namespace topicbridge::mqtt {
namespace {

constexpr size_t readBytes = 256 * kibibyte;
// A buffer that has grown past this for a large message is given back.
constexpr size_t keptBytes = 4 * mebibyte;

}  // namespace

void Channel::open() {
  transport_->open([self = shared_from_this()](const std::string& failure) {
    if (failure.empty()) {
      self->events_.opened();
    } else {
      self->events_.failed(failure);
    }
  });
}

void Channel::read(size_t needed) {
  if (reading_ || !transport_) return;
  const size_t size = end_ - begin_;
  const bool paced = pacer_.after(std::exchange(packets_, 0), std::max(end_, needed), Clock::now());
  const size_t wanted = std::max({needed, size + 1, readBytes});
  if (wanted > capacity_ || (capacity_ > keptBytes && wanted < capacity_ / 2)) {
    auto larger = std::make_unique_for_overwrite<char[]>(wanted);  // NOLINT(*-avoid-c-arrays)
    unread().copy(larger.get(), size);
    in_ = std::move(larger);
    capacity_ = wanted;
  } else if (begin_ > 0) {
    std::memmove(in_.get(), in_.get() + begin_, size);
  }
  begin_ = 0;
  end_ = size;
  reading_ = true;
  if (!paced) {
    readNow();
    return;
  }
  transport_->setQuiet(true);
  pause_.start(Pacer::pause, [this] {
    transport_->setQuiet(false);
    readNow();
  });
}

void Channel::readNow() {
  transport_->readSome({in_.get() + end_, capacity_ - end_},
                       [self = shared_from_this()](const std::string& failure, size_t bytes) {
                         self->reading_ = false;
                         if (!failure.empty()) {
                           self->events_.failed(failure);
                           return;
                         }
                         self->end_ += bytes;
                         self->signOfLife_ = true;
                         self->events_.readable();
                       });
}

void Channel::flush() {
  if (!writing_.empty() || filling_.empty() || !transport_) return;
  std::swap(writing_, filling_);
  write();
}

void Channel::write() {
  transport_->writeSome(std::string_view(writing_).substr(written_),
                        [self = shared_from_this()](const std::string& failure, size_t bytes) {
                          if (!failure.empty()) {
                            self->events_.failed(failure);
                            return;
                          }
                          self->written_ += bytes;
                          if (self->written_ < self->writing_.size()) {
                            self->signOfLife_ = true;
                            self->write();
                            return;
                          }
                          self->written_ = 0;
                          self->writing_.clear();
                          if (self->writing_.capacity() > 4 * keptBytes) self->writing_.shrink_to_fit();
                          self->flush();
                          if (self->writing_.empty()) self->events_.written();
                        });
}

}  // namespace topicbridge::mqtt
