#pragma once

#include <array>
#include <string>
#include <vector>

#include "bridge/store/record.h"
#include "bridge/store/row.h"

namespace topicbridge {

// What has become of a copy. The store holds these numbers.
enum class CopyOutcome : std::uint8_t { queued, delivered, deadLettered, dropped };
inline constexpr std::array<std::string_view, 4> copyOutcomeNames{"queued", "delivered", "dead_lettered",
                                                                  "dropped"};

using KeptRouteId = std::uint32_t;  // From 1. None is reused.

// Says which entries of one row are kept as history, and what became of them. The messages stay in the row.
// docs/formats.md describes the encoding.
struct HistoryRecord {
  // The entries of one queue in a range of sequences, which finished together and alike.
  struct Run {
    QueueId queue = 0;
    Sequence first = 0;
    Sequence last = 0;
    KeptRouteId route = 0;
    CopyOutcome outcome = CopyOutcome::delivered;
    std::string reason;
    std::int64_t finishedAt = 0;
    std::uint64_t bytes = 0;
  };

  // The state has a key for each row that has history.
  static const std::string prefix;
  static std::string keyOf(Sequence row);
  // rowOf() and decoded() throw MalformedBytes.
  static Sequence rowOf(std::string_view key);
  static HistoryRecord decoded(std::string_view value);
  [[nodiscard]] std::string encoded() const;

  // Null if the entry is not kept.
  [[nodiscard]] const Run* runOf(const Row::Entry& entry) const;
  // Returns the run in its place.
  Run& add(Run run);
  void append(HistoryRecord later);
  [[nodiscard]] std::uint64_t bytes() const;

  void addFingerprints(const Identity& identity);
  // False if no entry has that id or correlation id. About one record in a few thousand is true by chance.
  [[nodiscard]] bool mayHave(std::string_view id) const;

  std::int64_t arrivedAt = 0;  // About when the row was written.
  std::vector<Run> runs;       // By queue, and then by sequence.
  std::string fingerprints;
};

}  // namespace topicbridge
