#include "adapters/kafka/interest.h"

#include <algorithm>

namespace topicbridge::kafka {
namespace {

std::string escaped(std::string_view name) {
  std::string expression;
  for (const char c : name) expression += c == '.' ? std::string("\\.") : std::string(1, c);
  return expression;
}

}  // namespace

Interest::Interest(const Route& route, const Naming& naming) {
  if (!route.readAddress.empty()) {
    head_ = route.readAddress;
    return;
  }
  const auto& levels = route.renaming.from().levels();
  const auto isWild = [](const Level& level) { return level.kind != Level::Kind::literal; };
  const auto first = std::ranges::find_if(levels, isWild);
  if (first != levels.begin()) head_ = naming.spell(Pattern({levels.begin(), first}).text());
  if (first == levels.end()) return;
  const auto last = std::ranges::find_if(levels.rbegin(), levels.rend(), isWild).base();
  if (last != levels.end()) tail_ = naming.spell(Pattern({last, levels.end()}).text());
  const bool onlyMany = std::all_of(first, last, [](const Level& level) { return level == Level::many(); });
  gap_ = onlyMany ? Gap::optional : Gap::required;
}

bool Interest::matches(std::string_view topic) const {
  const std::string head = head_ ? *head_ + "." : "";
  const std::string tail = tail_ ? "." + *tail_ : "";
  if (gap_ != Gap::required && topic == (head_ ? *head_ + tail : tail_.value_or(""))) return true;
  return gap_ != Gap::none && topic.size() >= head.size() + tail.size() && topic.starts_with(head) &&
         topic.ends_with(tail);
}

std::string Interest::subscription() const {
  if (gap_ == Gap::none) return head_.value_or("");
  const std::string head = escaped(head_.value_or(""));
  const std::string tail = escaped(tail_.value_or(""));
  if (!head_ && !tail_) return "^.*$";
  const std::string gap = std::string(head_ ? "(\\..*)" : "(.*\\.)") + (gap_ == Gap::optional ? "?" : "");
  return "^" + head + gap + (head_ && tail_ ? "\\." : "") + tail + "$";
}

}  // namespace topicbridge::kafka
