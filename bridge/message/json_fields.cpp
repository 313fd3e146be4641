#include "bridge/message/json_fields.h"

#include <boost/json/basic_parser_impl.hpp>
#include <fmt/format.h>

#include <utility>

#include "bridge/message/formats/body_forms.h"

namespace topicbridge {
namespace {

using FieldKind = JsonFields::Field::Kind;

// A value of the body. Its members or items follow it directly, up to `end`.
struct JsonNode {
  std::string_view name;
  JsonFields::Field field;
  size_t end = 0;
};

// Lists a body's values for Boost.JSON's event parser. That parser, unlike the one that builds a tree, gives
// the text of each number, so that an amount or a long id is never rounded.
class JsonLister {
 public:
  JsonLister(std::string_view body, std::vector<JsonNode>& nodes, Arena& arena)
      : body_(body), nodes_(nodes), arena_(arena) {}

  // NOLINTBEGIN(readability-identifier-naming, readability-named-parameter): Boost.JSON sets these names.
  using Text = boost::json::string_view;
  using Error = boost::system::error_code;
  static constexpr size_t max_object_size = SIZE_MAX;
  static constexpr size_t max_array_size = SIZE_MAX;
  static constexpr size_t max_key_size = SIZE_MAX;
  static constexpr size_t max_string_size = SIZE_MAX;

  static bool on_document_begin(Error&) { return true; }
  static bool on_document_end(Error&) { return true; }
  static bool on_comment_part(Text, Error&) { return true; }
  static bool on_comment(Text, Error&) { return true; }
  bool on_object_begin(Error& error) { return open(FieldKind::object, error); }
  bool on_array_begin(Error& error) { return open(FieldKind::array, error); }
  bool on_object_end(size_t, Error&) { return close(); }
  bool on_array_end(size_t, Error&) { return close(); }
  bool on_key_part(Text part, size_t, Error&) { return addPart(part); }
  bool on_string_part(Text part, size_t, Error&) { return addPart(part); }
  bool on_number_part(Text part, Error&) { return addPart(part); }
  bool on_key(Text last, size_t, Error&) {
    name_ = whole(last);
    return true;
  }
  bool on_string(Text last, size_t, Error& error) { return add(FieldKind::string, whole(last), error); }
  bool on_int64(std::int64_t, Text last, Error& error) { return add(FieldKind::number, whole(last), error); }
  bool on_uint64(std::uint64_t, Text last, Error& error) {
    return add(FieldKind::number, whole(last), error);
  }
  bool on_double(double, Text last, Error& error) { return add(FieldKind::number, whole(last), error); }
  bool on_bool(bool truth, Error& error) { return add(FieldKind::boolean, truth ? "true" : "false", error); }
  bool on_null(Error& error) { return add(FieldKind::null, "null", error); }
  // NOLINTEND(readability-identifier-naming, readability-named-parameter)

 private:
  bool addPart(Text part) {
    parts_.append(part.data(), part.size());
    return true;
  }

  // Text with an escape lies in the parser's own buffer, and must be copied. Any other lies in the body.
  std::string_view whole(Text last) {
    const std::less<> before;
    if (parts_.empty() && !before(last.data(), body_.data()) &&
        before(last.data(), body_.data() + body_.size()))
      return {last.data(), last.size()};
    addPart(last);
    return arena_.keep(std::exchange(parts_, {}));
  }

  bool add(FieldKind kind, std::string_view text, Error& error) {
    if (nodes_.size() == JsonFields::maxValues) {
      error = boost::json::error::array_too_large;
      return false;
    }
    nodes_.push_back({std::exchange(name_, {}), {kind, text}, nodes_.size() + 1});
    return true;
  }

  // While an object or an array is open, its `end` holds the index of the one around it.
  bool open(FieldKind kind, Error& error) {
    if (!add(kind, "", error)) return false;
    nodes_.back().end = std::exchange(innermost_, nodes_.size() - 1);
    return true;
  }
  bool close() {
    innermost_ = std::exchange(nodes_[innermost_].end, nodes_.size());
    return true;
  }

  std::string_view body_;
  std::vector<JsonNode>& nodes_;
  Arena& arena_;
  std::string parts_;
  std::string_view name_;
  size_t innermost_ = 0;
};

std::string_view jsonTextOf(const Message& message, Arena& arena) {
  constexpr std::string_view byteOrderMark = "\xEF\xBB\xBF";
  std::string_view body = message.body.value_or("");
  if (!jms::bodyKindOf(message).empty()) {
    Message converted = message;
    jms::convertBody(converted, jms::BodyForm::json, arena);
    body = converted.body.value_or("");
  }
  return body.substr(body.starts_with(byteOrderMark) ? byteOrderMark.size() : 0);
}

}  // namespace

struct JsonFields::Index {
  explicit Index(const Message& message) {
    constexpr size_t usualValues = 24;
    nodes.reserve(usualValues);
    const std::string_view body = jsonTextOf(message, arena);
    boost::json::parse_options options;
    options.max_depth = maxDepth;
    boost::json::basic_parser<JsonLister> parser(options, body, nodes, arena);
    boost::system::error_code error;
    const size_t read = parser.write_some(false, body.data(), body.size(), error);
    if (!error && read == body.size()) return;
    nodes = {};
    isOverLimit = error == boost::json::error::too_deep || error == boost::json::error::array_too_large;
    fault = isOverLimit ? fmt::format("its JSON body has more than {} values, or is nested more than {} deep",
                                      maxValues, maxDepth)
                        : "its body is not JSON";
  }

  // The index of the member or item, or zero.
  [[nodiscard]] size_t childOf(size_t parent, const JsonPath::Step& step) const {
    if (nodes[parent].field.kind != (step.index ? FieldKind::array : FieldKind::object)) return 0;
    size_t found = 0;
    for (size_t at = parent + 1, position = 0; at < nodes[parent].end; at = nodes[at].end, ++position) {
      if (step.index == position) return at;
      if (!step.index && nodes[at].name == step.member) found = at;
    }
    return found;
  }

  Arena arena;
  std::vector<JsonNode> nodes;
  std::string fault;
  bool isOverLimit = false;
};

JsonFields::JsonFields(const Message& message) : message_(message) {}
JsonFields::~JsonFields() = default;

std::optional<JsonFields::Field> JsonFields::find(const JsonPath& path) {
  if (!index_) index_ = std::make_unique<Index>(message_);
  if (index_->nodes.empty()) return std::nullopt;
  size_t at = 0;
  for (const JsonPath::Step& step : path.steps) {
    at = index_->childOf(at, step);
    if (at == 0) return std::nullopt;
  }
  return index_->nodes[at].field;
}

std::string_view JsonFields::fault() const { return index_ ? index_->fault : std::string_view(); }

bool JsonFields::isOverLimit() const { return index_ && index_->isOverLimit; }

ValueType typeOf(const JsonFields::Field& field) {
  if (field.kind != FieldKind::number)
    return field.kind == FieldKind::boolean ? ValueType::boolean : ValueType::string;
  const bool isWhole = field.text.find_first_of(".eE") == std::string_view::npos;
  const ValueType type = isWhole ? ValueType::int64 : ValueType::float64;
  return readValue(type, field.text) ? type : ValueType::string;
}

}  // namespace topicbridge
