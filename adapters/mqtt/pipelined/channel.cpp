#include "adapters/mqtt/pipelined/channel.h"

#include <cstring>

#include "mappings/text/units.h"

namespace topicbridge::mqtt {
namespace {

constexpr size_t readBytes = 256 * kibibyte;
// A buffer that has grown past this size for a large message is freed afterwards.
constexpr size_t keptBytes = 4 * mebibyte;

}  // namespace

void Channel::open() {
  transport_->open([self = shared_from_this()](const std::string& failure) {
    failure.empty() ? self->events_.opened() : self->events_.failed(failure);
  });
}

void Channel::read(size_t needed) {
  if (reading_ || !transport_) return;
  const size_t size = end_ - begin_;
  const bool paced =
      pacer_ && pacer_->after(std::exchange(packets_, 0), std::max(end_, needed), Clock::now());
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
  if (!pacer_ || !paced) {
    readNow();
    return;
  }
  transport_->setQuiet(true);
  pause_.start(pacer_->pause(), [this] {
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
                         ++self->activity_;
                         self->signOfLife_ = true;
                         self->events_.readable();
                       });
}

void Channel::attach(std::string_view bytes, std::shared_ptr<const void> owner) {
  copiedBytes_ += filling_.size();
  pieces_.push_back({std::exchange(filling_, std::exchange(spare_, {})), bytes, std::move(owner)});
}

void Channel::flush() {
  if (writing_ || isWritten() || !transport_) return;
  if (pieces_.empty()) attach({}, nullptr);
  write();
}

void Channel::write() {
  const Piece& piece = pieces_.front();
  const size_t copied = piece.copied.size();
  writing_ = true;
  transport_->writeSome(written_ < copied ? std::string_view(piece.copied).substr(written_)
                                          : piece.attached.substr(written_ - copied),
                        [self = shared_from_this()](const std::string& failure, size_t bytes) {
                          failure.empty() ? self->wrote(bytes) : self->events_.failed(failure);
                        });
}

void Channel::wrote(size_t bytes) {
  ++activity_;
  written_ += bytes;
  Piece& piece = pieces_.front();
  if (written_ < piece.copied.size() + piece.attached.size()) {
    signOfLife_ = signOfLife_ || written_ != piece.copied.size();
    write();
    return;
  }
  written_ = 0;
  writing_ = false;
  copiedBytes_ -= piece.copied.size();
  if (piece.copied.capacity() <= 4 * keptBytes) {
    spare_ = std::move(piece.copied);
    spare_.clear();
  }
  pieces_.pop_front();
  flush();
  if (!writing_) events_.written();
}

}  // namespace topicbridge::mqtt
