#include "bridge/store/file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <vector>

#include "mappings/text/units.h"

namespace topicbridge {
namespace {

const char* adviceFor(DiskFailure::Kind kind) {
  if (kind == DiskFailure::Kind::damage) return adviceOnDamage;
  return kind == DiskFailure::Kind::full ? "free some space on its disk"
                                         : "check the disk, and that this user may write to the folder";
}

}  // namespace

DiskFailure::DiskFailure(const std::string& cause, Kind kind)
    : StoreFailure(cause, adviceFor(kind)), kind_(kind) {}

StoreFailure damage(const std::string& detail) { return {"the store is damaged: " + detail, adviceOnDamage}; }

File::File(std::filesystem::path path, int flags)
    : path_(std::move(path)),
      descriptor_(open(path_.c_str(), flags | O_CLOEXEC, S_IRUSR | S_IWUSR)),
      isFolder_((flags & O_DIRECTORY) != 0) {
  if (descriptor_ < 0) fail("open");
}

File::~File() { close(descriptor_); }

void File::fail(const char* verb) const {
  const int error = errno;
  throw DiskFailure(
      fmt::format("cannot {} {}: {}", verb, path_.string(), std::generic_category().message(error)),
      error == ENOSPC || error == EDQUOT ? DiskFailure::Kind::full : DiskFailure::Kind::disk);
}

std::uint64_t File::size() const {
  struct stat status{};
  if (fstat(descriptor_, &status) != 0) fail("read");
  return static_cast<std::uint64_t>(status.st_size);
}

std::string File::read(std::uint64_t at, size_t bytes) const {
  std::string contents(bytes, '\0');
  size_t had = 0;
  while (had < bytes) {
    const ssize_t got = pread(descriptor_, &contents[had], bytes - had, static_cast<off_t>(at + had));
    if (got == 0) break;
    if (got < 0 && errno != EINTR) fail("read");
    had += std::max<ssize_t>(got, 0);
  }
  contents.resize(had);
  return contents;
}

void File::write(std::uint64_t at, std::span<const std::string_view> pieces) const {
  std::vector<iovec> vectors;
  vectors.reserve(pieces.size());
  for (const std::string_view piece : pieces) {
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): an iovec serves reads too.
    if (!piece.empty()) vectors.push_back({const_cast<char*>(piece.data()), piece.size()});
  }
  for (std::span<iovec> left(vectors); !left.empty();) {
    const auto count = static_cast<int>(std::min<size_t>(left.size(), IOV_MAX));
    const ssize_t result = pwritev(descriptor_, left.data(), count, static_cast<off_t>(at));
    const bool needsCache = result < 0 && errno == EINVAL && setDirect(false);
    if (result < 0 && errno != EINTR && !needsCache) fail("write");
    size_t written = std::max<ssize_t>(result, 0);
    at += written;
    for (; !left.empty() && written >= left.front().iov_len; left = left.subspan(1))
      written -= left.front().iov_len;
    if (written > 0)
      left.front() = {static_cast<char*>(left.front().iov_base) + written, left.front().iov_len - written};
  }
}

void File::rewrite(std::uint64_t from, std::uint64_t end) const {
  for (; from < end; from += mebibyte) write(from, read(from, std::min<std::uint64_t>(mebibyte, end - from)));
  sync();
}

bool File::setDirect(bool isDirect) const {
  const int old = fcntl(descriptor_, F_GETFL);
  const int wanted = isDirect ? old | O_DIRECT : old & ~O_DIRECT;
  return wanted != old && fcntl(descriptor_, F_SETFL, wanted) == 0;
}

void File::truncate(std::uint64_t size) const {
  if (ftruncate(descriptor_, static_cast<off_t>(size)) != 0) fail("resize");
}

// Some file systems cannot sync a folder, and say so with EINVAL.
void File::sync() const {
  if (isFolder_ ? fsync(descriptor_) != 0 && errno != EINVAL : fdatasync(descriptor_) != 0) fail("sync");
}

void syncFolder(const std::filesystem::path& path) { File(path, O_RDONLY | O_DIRECTORY).sync(); }

}  // namespace topicbridge
