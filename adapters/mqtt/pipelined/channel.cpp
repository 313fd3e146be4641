#include "adapters/mqtt/pipelined/channel.h"

#include <cstring>

#include "mappings/text/units.h"

namespace topicbridge::mqtt {
namespace {

constexpr size_t readBytes = 256 * kibibyte;
// A read takes about this many packets, so that the disk and the target work on them while more are read.
constexpr size_t packetsPerRead = 200;
constexpr size_t leastReadLimit = 64 * kibibyte;
// A buffer that has grown past this size for a large message is freed afterwards.
constexpr size_t keptBytes = 4 * mebibyte;
// Asio passes no more than this to one system call.
constexpr size_t maxPartsAtOnce = 64;

}  // namespace

void Channel::open() {
  transport_->open([self = shared_from_this()](const std::string& failure) {
    failure.empty() ? self->events_.opened() : self->events_.failed(failure);
  });
}

void Channel::read(size_t needed) {
  if (reading_ || !transport_) return;
  const size_t size = end_ - begin_;
  const size_t packets = std::exchange(packets_, 0);
  const bool paced = pacer_ && pacer_->after(packets, std::max(end_, needed), Clock::now());
  if (packets > 0) readLimit_ = std::max(leastReadLimit, begin_ / packets * packetsPerRead);
  readLimit_ = std::max(readLimit_, needed);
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
  transport_->readSome({in_.get() + end_, std::min(readLimit_, capacity_ - end_)},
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
  std::vector<std::string_view> parts;
  size_t skipped = written_;
  size_t offered = 0;
  for (auto piece = pieces_.begin(); piece != pieces_.end() && parts.size() + 2 <= maxPartsAtOnce; ++piece) {
    for (std::string_view part : {std::string_view(piece->copied), piece->attached}) {
      const size_t size = part.size();
      part.remove_prefix(std::min(size, skipped));
      skipped -= size - part.size();
      offered += part.size();
      if (!part.empty()) parts.push_back(part);
    }
  }
  writing_ = true;
  transport_->writeGathered(parts,
                            [self = shared_from_this(), offered](const std::string& failure, size_t bytes) {
                              failure.empty() ? self->wrote(bytes, offered) : self->events_.failed(failure);
                            });
}

void Channel::wrote(size_t bytes, size_t offered) {
  ++activity_;
  signOfLife_ = signOfLife_ || bytes < offered;
  writing_ = false;
  for (written_ += bytes; !pieces_.empty() && written_ >= pieces_.front().size(); pieces_.pop_front()) {
    Piece& piece = pieces_.front();
    written_ -= piece.size();
    copiedBytes_ -= piece.copied.size();
    if (piece.copied.capacity() > 4 * keptBytes) continue;
    spare_ = std::move(piece.copied);
    spare_.clear();
  }
  flush();
  if (!writing_) events_.written();
}

}  // namespace topicbridge::mqtt
