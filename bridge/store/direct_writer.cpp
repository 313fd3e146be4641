#include "bridge/store/direct_writer.h"

#include <sys/mman.h>

#include <utility>

namespace topicbridge {

// Direct writes are faster if the buffer is in huge pages. It also works if the kernel grants none.
DirectWriter::DirectWriter() { madvise(buffer_->data(), buffer_->size(), MADV_HUGEPAGE); }

void DirectWriter::write(const File& file, std::uint64_t at, std::span<const std::string_view> pieces,
                         std::uint64_t paddedEnd) {
  if (at == end_) beforeStart_ = beforeEnd_;
  size_t filled = beforeStart_.copy(buffer_->data(), at % blockBytes);
  std::uint64_t bufferAt = at - filled;
  const auto append = [&](std::string_view bytes) {
    while (!bytes.empty()) {
      if (filled == buffer_->size()) {
        file.write(bufferAt, {buffer_->data(), filled});
        bufferAt += std::exchange(filled, 0);
      }
      const size_t copied = bytes.copy(buffer_->data() + filled, buffer_->size() - filled);
      bytes.remove_prefix(copied);
      filled += copied;
    }
  };
  for (const std::string_view piece : pieces) append(piece);
  end_ = bufferAt + filled;
  beforeEnd_.assign(buffer_->data() + (filled - (filled % blockBytes)), filled % blockBytes);
  append(std::string(paddedEnd - end_, '\0'));
  file.write(bufferAt, {buffer_->data(), filled});
}

}  // namespace topicbridge
