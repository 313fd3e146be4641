#include "adapters/mqtt/receipts.h"

#include <utility>

#include "bridge/bytes.h"
#include "bridge/marker.h"

namespace topicbridge::mqtt {
namespace {

const std::string awaitingPrefix = "awaiting/";
constexpr unsigned idsPerPage = 128;

}  // namespace

Receipts::Receipts(Inlet& inlet) : inlet_(inlet) {
  for (const auto& [key, value] : inlet.recall()) {
    for (ByteReader reader(value); key.starts_with(awaitingPrefix) && !reader.done();) {
      const auto id = static_cast<std::uint16_t>(reader.number());
      hashOfId_[id] = reader.number();
    }
  }
}

bool Receipts::add(std::uint16_t id, const Message& message) {
  const std::uint64_t hash = wireHash(message);
  const auto [known, isNew] = hashOfId_.try_emplace(id, hash);
  if (!isNew && std::exchange(known->second, hash) == hash) return false;
  changedPages_.insert(id / idsPerPage);
  return true;
}

void Receipts::remove(std::uint16_t id) {
  if (hashOfId_.erase(id) > 0) changedPages_.insert(id / idsPerPage);
}

void Receipts::clear() {
  while (!hashOfId_.empty()) remove(hashOfId_.begin()->first);
  save();
}

void Receipts::save() {
  for (const unsigned page : std::exchange(changedPages_, {})) {
    std::string value;
    for (auto at = hashOfId_.lower_bound(static_cast<std::uint16_t>(page * idsPerPage));
         at != hashOfId_.end() && at->first / idsPerPage == page; ++at) {
      putNumber(value, at->first);
      putNumber(value, at->second);
    }
    inlet_.remember(awaitingPrefix + std::to_string(page),
                    value.empty() ? std::nullopt : std::optional(value));
  }
}

}  // namespace topicbridge::mqtt
