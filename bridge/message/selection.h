#pragma once

#include <string>
#include <string_view>

#include "bridge/base/counters.h"
#include "bridge/message/json_fields.h"
#include "mappings/selector/selector.h"

// A message as a selector sees it.
namespace topicbridge {

// Applies a type list to the message's text properties. If one cannot take its type, it stays text, and the
// result says why. Otherwise the result is empty.
std::string applyTypes(std::string_view types, Message& message);
// The type list of the properties that are not text.
std::string typesOf(const Message& message);

// `id` is the message's tb_id. Returns nothing if the selector's result is SQL's unknown.
// `json`, if given, has the fields of the message's body, so that several selectors share one parse.
std::optional<bool> evaluate(const Selector& selector, const Message& message, std::string_view id,
                             JsonFields* json = nullptr);
// For a selector that is unknown: whether it reads a JSON field that has no value, and why.
std::optional<JsonLack> lackOf(const Selector& selector, JsonFields& json);
// Says why a selector that is false or unknown does not select, with the JSON fields that it has read.
std::string whyNotSelected(const Selector& selector, std::optional<bool> verdict, JsonFields& json);

// The property or JMS header of that name, as a template reads it. Its value is null if the message lacks it,
// and may view `scratch`.
Property propertyNamed(std::string_view name, const Message& message, std::string_view id,
                       std::string& scratch);

// Adds a property, which then views `assignment`. The name of a JMS header sets that header instead. Throws
// Problem.
void assign(const Assignment& assignment, Message& message);

}  // namespace topicbridge
