// Reads its input as a stored row's directory, as a message and as a copy. What is accepted must be written
// and read back the same.

#include <cstdlib>
#include <tuple>

#include "bridge/base/bytes.h"
#include "bridge/message/marker.h"
#include "bridge/store/record.h"
#include "bridge/store/row.h"

namespace topicbridge {
namespace {

template <typename Read>
auto accepted(const Read& read) -> std::optional<decltype(read())> {
  try {
    return read();
  } catch (const MalformedBytes&) {
    return std::nullopt;
  }
}

template <typename Keep>
auto contentsOf(const Row& row, const Keep& keep) {
  std::vector<std::tuple<Sequence, QueueId, std::string_view, std::string_view>> contents;
  for (const Row::Entry& entry : row.entries()) {
    if (keep(entry)) contents.emplace_back(entry.sequence, entry.queue, row.message(entry), row.copy(entry));
  }
  return contents;
}

void readRow(std::string_view directory) {
  constexpr Sequence id = 1'000'000;
  auto row = accepted([&] { return Row(id, std::string(directory)); });
  if (!row || row->dataSize() > 4 * kibibyte) return;
  // Readers search the entries by sequence.
  if (!std::ranges::is_sorted(row->entries(), {}, &Row::Entry::sequence)) std::abort();
  while (row->data().size() < row->dataSize()) row->data() += static_cast<char>(row->data().size() % 251);

  const auto isKept = [](const Row::Entry& entry) { return entry.queue % 3 != 0; };
  const Row rewritten = row->filtered(isKept);
  Row again(rewritten.id(), rewritten.directory());
  again.data() = rewritten.data();
  if (again.id() != id || again.dataSize() != again.data().size() ||
      contentsOf(again, [](const Row::Entry&) { return true; }) != contentsOf(*row, isKept))
    std::abort();
}

void readMessage(std::string_view bytes) {
  Message message;
  const auto stamp = accepted([&] { return decodeMessage(bytes, message); });
  if (!stamp) return;
  const Message head = decodeHead(bytes, {});
  if (head.expiresAt != message.expiresAt || head.correlationId != message.correlationId ||
      head.priority != message.priority || head.transient != message.transient)
    std::abort();

  std::string written;
  encodeMessage(message, *stamp, written);
  Message again;
  const Stamp stampAgain = decodeMessage(written, again);
  std::erase_if(message.properties, [](const Property& one) { return isMarkerProperty(one.name); });
  if (again != message || stampAgain.id != stamp->id || stampAgain.trail != stamp->trail) std::abort();
}

auto fieldsOf(const Copy& copy) {
  const Failure failure = copy.failure.value_or(Failure{});
  const Placement placement = copy.placement.value_or(Placement{});
  const Resumption resumption = copy.resumption.value_or(Resumption{});
  return std::tuple(copy.address, copy.topic, copy.replyTo, copy.plain, copy.keyedByTopic, copy.published,
                    copy.types, copy.rfh2, copy.charset, copy.edits, copy.failure.has_value(),
                    failure.mapping, failure.from, failure.to, failure.reason, failure.at,
                    copy.placement.has_value(), placement.priority, placement.at, copy.resumption.has_value(),
                    resumption.from, resumption.atQueue, resumption.address, resumption.topic);
}

void readCopy(std::string_view bytes) {
  const auto copy = accepted([&] { return decodeCopy(bytes); });
  if (!copy) return;
  std::string written;
  encodeCopy(*copy, written);
  if (fieldsOf(decodeCopy(written)) != fieldsOf(*copy)) std::abort();
  written.pop_back();
  if (accepted([&] { return decodeCopy(written); })) std::abort();
}

}  // namespace
}  // namespace topicbridge

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer chooses the name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, size_t size) {
  using namespace topicbridge;
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  readRow(bytes);
  readMessage(bytes);
  readCopy(bytes);
  return 0;
}
