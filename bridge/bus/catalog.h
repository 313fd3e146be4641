#pragma once

#include <vector>

#include "bridge/bus/definition.h"
#include "bridge/store/store.h"

// Definitions in the store.
namespace topicbridge::catalog {

inline constexpr size_t maxObjects = 1'000'000;  // Of each kind.

// With the built-in ones. Local and alias queues come together, since they share their names.
std::vector<Definition> load(Store& store, ObjectType type);
void save(Store& store, const Definition& definition);
void erase(Store& store, const Definition& definition);

// Throws Refusal if there may be no more than `count` objects of a kind.
void requireRoom(size_t count, const char* kind);

}  // namespace topicbridge::catalog
