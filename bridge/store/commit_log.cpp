#include "bridge/store/commit_log.h"

#include <fcntl.h>

#include <algorithm>
#include <deque>
#include <utility>

#include "mappings/text/units.h"

namespace topicbridge {
namespace {

// A sync is slower if the file has grown, since the file system must then commit its journal too. fallocate()
// does not avoid that, so small commits write zeros ahead. For a large commit, those would cost more.
constexpr size_t preallocatedBytes = 256 * kibibyte;
constexpr size_t largestPreallocatingCommit = 16 * kibibyte;
constexpr std::uint64_t blockBytes = DirectWriter::blockBytes;
constexpr std::uint64_t worthEndingSegment = 512 * kibibyte;
// Smaller commits stay in the kernel's cache, since HistorySweeper soon reads their rows to merge them.
constexpr std::uint64_t smallestDirectCommit = 48 * kibibyte;

std::uint64_t wholeBlocks(std::uint64_t bytes) { return (bytes + blockBytes - 1) / blockBytes * blockBytes; }

}  // namespace

CommitLog::CommitLog(std::filesystem::path folder, const LogTail& tail, const LiveBytes& live,
                     std::uint64_t segmentBytes, SegmentId firstId)
    : folder_(std::move(folder)),
      segmentBytes_(segmentBytes),
      firstId_(firstId),
      salt_(tail.end.salt),
      commits_(tail.end.commits),
      next_(tail.end.next),
      unsynced_(tail.unsynced),
      unsyncedEnd_(tail.lastEnd),
      inDoubt_(tail.isTorn) {
  for (const auto& [id, size] : segmentsIn(folder_)) {
    segments_[id] = {size, size};
    fileBytes_ += size;
  }
  // A salvage that was cut short leaves files that are also the kept originals.
  for (auto& [id, segment] : segments_)
    segment.isReusable = std::filesystem::hard_link_count(folder_ / segmentName(id)) == 1;
  for (const auto& [id, bytes] : live) segments_[id].liveBytes = bytes;
  for (const auto& [id, commit] : tail.lastCommitIn) {
    segments_[id].lastCommit = commit;
    bytesSinceCheckpoint_ += segments_[id].fileBytes;
  }
  // The segment of the checkpoint's position may have been deleted since.
  if (!segments_.contains(next_.segment) || segments_[next_.segment].fileBytes < next_.offset) next_ = {};
  for (auto& [id, segment] : segments_) {
    if (id == next_.segment) {
      segment.writtenBytes = next_.offset;
    } else if (segment.liveBytes == 0) {
      dead_.insert(id);
    } else {
      keptBytes_ += segment.fileBytes;
    }
  }
}

void CommitLog::secure() {
  if (unsynced_) {
    File(folder_ / segmentName(unsynced_->segment), O_RDWR | O_NOFOLLOW)
        .rewrite(unsynced_->offset, unsyncedEnd_);
    unsynced_.reset();
  }
  if (!folderIsSynced_) syncFolder(folder_);
  folderIsSynced_ = true;
}

// A fast stream that nobody reads would push all else out of the kernel's cache, and finding pages for it
// costs more than writing it. Such a segment is written directly, from its start to its end.
void CommitLog::openSegment(bool isSeldomRead) {
  if (next_.segment != 0) return;
  if (!isSeldomRead || !hadLargeCommits_) {
    direct_.reset();
  } else if (!direct_) {
    direct_.emplace();
  }
  if (!spare_.empty()) {
    next_ = {spare_.extract(spare_.begin()).value(), 0};
  } else {
    for (next_.segment = firstId_; segments_.contains(next_.segment);) ++next_.segment;
    segments_.try_emplace(next_.segment);
    folderIsSynced_ = false;
  }
}

void CommitLog::endSegment() {
  current_.reset();
  hadLargeCommits_ = next_.offset >= smallestDirectCommit * std::exchange(commitsInSegment_, 0);
  const SegmentId id = std::exchange(next_, {}).segment;
  Segment& segment = segments_.at(id);
  segment.liveBefore = UINT64_MAX;
  if (segment.liveBytes == 0) {
    dead_.insert(id);
  } else {
    keptBytes_ += segment.fileBytes;
  }
}

// Zeros may be written after a commit that ends at `end`. Returns where those zeros end.
std::uint64_t CommitLog::padded(std::uint64_t end, bool sparing) const {
  const std::uint64_t fileBytes = segments_.at(next_.segment).fileBytes;
  if (end <= fileBytes) {
    // Zeros fill the commit's last block, since the kernel would otherwise have to read that block first.
    end = std::min(fileBytes, wholeBlocks(end));
  } else if (end < segmentBytes_ && end - next_.offset <= largestPreallocatingCommit && !sparing) {
    end = std::min(end + preallocatedBytes - (end % preallocatedBytes), segmentBytes_);
  }
  return direct_ ? wholeBlocks(end) : end;
}

void CommitLog::write(std::vector<std::string_view> pieces, std::uint64_t end, bool sparing) {
  if (!current_) {
    current_.emplace(folder_ / segmentName(next_.segment), O_WRONLY | O_CREAT | O_NOFOLLOW);
    if (direct_) current_->setDirect(true);
  }
  const File& file = *current_;
  secure();
  Segment& segment = segments_.at(next_.segment);
  const std::uint64_t paddedEnd = padded(end, sparing);
  try {
    if (direct_) {
      // The file is made longer first. If a direct write does that while another thread reads the file, some
      // versions of Linux cache zeros in place of the new bytes.
      if (paddedEnd > segment.fileBytes) file.truncate(paddedEnd);
      direct_->write(file, next_.offset, pieces, paddedEnd);
    } else {
      const std::string zeros(paddedEnd - end, '\0');
      pieces.emplace_back(zeros);
      file.write(next_.offset, pieces);
    }
  } catch (const DiskFailure& failure) {
    // Part of a large commit must not keep the last of the disk.
    if (failure.kind() == DiskFailure::Kind::full) file.truncate(segment.fileBytes);
    throw;
  }
  file.sync();
  const std::uint64_t size = std::max(segment.fileBytes, paddedEnd);
  fileBytes_ += size - std::exchange(segment.fileBytes, size);
}

void CommitLog::append(const std::map<Sequence, RowPtr>& rows, const StateChanges& state, StateChanges& index,
                       Hints hints) {
  inDoubt_ = true;
  openSegment(hints.isSeldomRead);
  const std::uint64_t commit = commits_ + 1;
  std::deque<std::string> headers;
  std::vector<std::string_view> pieces;
  LogPosition end = next_;
  const auto add = [&](const RecordHeader& header, std::string_view directory, std::string_view data) {
    pieces.insert(pieces.end(), {headers.emplace_back(header.encoded()), directory, data});
    const RowPlace place{end, header.recordBytes()};
    end.offset += place.bytes;
    return place;
  };
  std::uint64_t rowsSum = 0;
  for (const auto& [id, row] : rows) {
    const RecordHeader header = RecordHeader::ofRow(salt_, commit, *row);
    index[rowKey(id)] = add(header, row->directory(), row->data()).encoded();
    rowsSum = header.addedTo(rowsSum);
  }
  const std::uint64_t rowBytes = end.offset - next_.offset;
  std::string changes;
  encodeChanges(index, changes);
  encodeChanges(state, changes);
  add(RecordHeader::ofChanges(salt_, commit, changes, rowsSum), changes, {});
  write(std::move(pieces), end.offset, hints.isSparing);

  inDoubt_ = false;
  ++commitsInSegment_;
  Segment& segment = segments_.at(next_.segment);
  segment.lastCommit = commits_ = commit;
  segment.liveBytes += rowBytes;
  segment.writtenBytes = end.offset;
  bytesSinceCheckpoint_ += end.offset - next_.offset;
  next_ = end;
  if (end.offset >= segmentBytes_) endSegment();
}

void CommitLog::forget(const RowPlace& place) {
  Segment& segment = segments_.at(place.at.segment);
  segment.liveBytes -= place.bytes;
  if (segment.liveBytes > 0 || place.at.segment == next_.segment) return;
  keptBytes_ -= segment.fileBytes;
  dead_.insert(place.at.segment);
}

void CommitLog::checkpointed() {
  checkpointedCommits_ = commits_;
  bytesSinceCheckpoint_ = 0;
}

bool CommitLog::release(std::uint64_t spareBytes) {
  std::erase_if(dead_, [this](SegmentId id) {
    return segments_.at(id).lastCommit <= checkpointedCommits_ && spare_.insert(id).second;
  });
  return 0 < std::erase_if(spare_, [&](SegmentId id) {
           const std::uint64_t size = segments_.at(id).fileBytes;
           if (size > 0 && size <= std::min(spareBytes, 2 * segmentBytes_) && segments_.at(id).isReusable) {
             spareBytes -= size;
             return false;
           }
           std::error_code failed;
           std::filesystem::remove(folder_ / segmentName(id), failed);
           if (failed) return false;
           fileBytes_ -= size;
           segments_.erase(id);
           return true;
         });
}

void CommitLog::endSparseSegment() {
  if (next_.segment == 0 || inDoubt_) return;
  const Segment& segment = segments_.at(next_.segment);
  if (segment.fileBytes - segment.liveBytes > std::max(segment.liveBytes, worthEndingSegment)) endSegment();
}

bool CommitLog::isSparse(SegmentId id) const {
  const auto found = segments_.find(id);
  return id != next_.segment && found != segments_.end() && found->second.liveBytes > 0 &&
         found->second.liveBytes < found->second.fileBytes / 4 * (isShortOfSpace_ ? 3 : 2);
}

std::set<SegmentId> CommitLog::takeSparse(bool isShortOfSpace) {
  isShortOfSpace_ = isShortOfSpace;
  std::set<SegmentId> sparse;
  for (auto& [id, segment] : segments_) {
    const std::uint64_t before = std::exchange(segment.liveBefore, segment.liveBytes);
    if (segment.liveBytes >= before - (before / 8) && isSparse(id)) sparse.insert(id);
  }
  return sparse;
}

bool CommitLog::awaitsCheckpoint() const {
  return std::ranges::any_of(
      dead_, [this](SegmentId id) { return segments_.at(id).lastCommit > checkpointedCommits_; });
}

std::uint64_t CommitLog::usedBytes() const {
  return keptBytes_ + (next_.segment == 0 ? 0 : segments_.at(next_.segment).liveBytes);
}

std::map<SegmentId, std::uint64_t> CommitLog::contents() const {
  std::map<SegmentId, std::uint64_t> contents;
  for (const auto& [id, segment] : segments_) {
    const bool isEmpty = id == next_.segment && next_.offset == 0;
    if (!spare_.contains(id) && !isEmpty) contents[id] = segment.writtenBytes;
  }
  return contents;
}

}  // namespace topicbridge
