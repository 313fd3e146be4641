#pragma once

#include <atomic>
#include <string>
#include <thread>

#include "tests/bench/ledger.h"

// The load tool's AMQP ends, each on a thread of its own, at one queue.
namespace topicbridge::bench {

// Records each body.
std::jthread readQueue(std::uint16_t port, const std::string& queue, size_t bodyBytes, Ledger& ledger);
// Sends durable messages that have nothing but a body, with up to `window` more sent than have arrived, until
// asked to stop. It does no other work, and so finds the broker's own limit.
std::jthread feedQueue(std::uint16_t port, const std::string& queue, size_t bodyBytes, const Ledger& ledger,
                       size_t window, std::atomic<std::uint64_t>& sent);

}  // namespace topicbridge::bench
