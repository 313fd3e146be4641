#include "adapters/amqp/client/bound_queues.h"

#include <fmt/format.h>
#include <proton/connection.h>
#include <proton/delivery.h>

#include "adapters/amqp/client/connection.h"
#include "adapters/amqp/codec/codec.h"

namespace topicbridge::amqp {
namespace {

constexpr const char* managementNode = "/management";

void putEntry(pn_data_t* map, std::string_view name, std::string_view value) {
  pn_data_put_string(map, bytesOf(name));
  pn_data_put_string(map, bytesOf(value));
}

// The two links of a pair have one name, and each says that it is paired.
pn_link_t* attachPaired(pn_link_t* link) {
  pn_terminus_set_address(pn_link_source(link), managementNode);
  pn_terminus_set_address(pn_link_target(link), managementNode);
  pn_link_set_snd_settle_mode(link, PN_SND_SETTLED);
  pn_data_t* const properties = enterMap(pn_link_properties(link));
  pn_data_put_symbol(properties, bytesOf("paired"));
  pn_data_put_bool(properties, true);
  pn_data_exit(properties);
  pn_link_open(link);
  return link;
}

}  // namespace

void BoundQueues::make(const Node& node, Done done) {
  const auto putFields = [](pn_data_t* map) {
    pn_data_put_string(map, bytesOf("durable"));
    pn_data_put_bool(map, true);
  };
  const auto declared = [this, node, done = std::move(done)](const Response& response) {
    // A conflict means that an operator has declared the queue, with another type or limits.
    if (response.reason.empty() || response.status == "409") {
      bind(node, response.status == "201", done);
    } else {
      done({response.reason});
    }
  };
  requests_.push_back({"PUT", node.boundQueuePath(clientId_), putFields, declared});
}

void BoundQueues::bind(const Node& node, bool created, Done done) {
  const auto putFields = [node, queue = node.boundQueue(clientId_)](pn_data_t* map) {
    putEntry(map, "source", node.exchange);
    putEntry(map, "destination_queue", queue);
    putEntry(map, "binding_key", node.address);
    pn_data_put_string(map, bytesOf("arguments"));
    pn_data_put_map(map);
  };
  requests_.push_front(
      {"POST", "/bindings", putFields,
       [created, done = std::move(done)](const Response& response) { done({response.reason, created}); }});
}

void BoundQueues::remove(const Node& node, Done done) {
  const std::string path = node.boundQueuePath(clientId_);
  const auto found = [this, node, path, done = std::move(done)](const Response& queue) {
    if (queue.status == "404" || (!node.share.empty() && queue.consumers > 0)) {
      done({});
    } else if (queue.consumers > 0) {
      done({.failure = "another connection still reads it", .inUse = true});
    } else {
      requests_.push_front(
          {"DELETE", path, nullptr, [done](const Response& response) { done({response.reason}); }});
    }
  };
  requests_.push_back({"GET", path, nullptr, found});
}

void BoundQueues::attachLinks() {
  session_ = sessions_.openDedicated();
  if (session_ == nullptr) return;
  sender_ = attachPaired(pn_sender(session_, "management"));
  receiver_ = attachPaired(pn_receiver(session_, "management"));
}

void BoundQueues::proceed() {
  while (!requests_.empty()) {
    if (!waitingSince_) waitingSince_ = Clock::now();
    if (session_ == nullptr) attachLinks();
    if (session_ == nullptr) {
      finish({.reason = "the broker allows no further session, and one is needed for its management node"});
      continue;
    }
    if (((pn_link_state(sender_) | pn_link_state(receiver_)) & PN_REMOTE_CLOSED) != 0) {
      const std::string condition = textOf(pn_link_remote_condition(sender_));
      sessions_.release(std::exchange(session_, nullptr));
      finish({.reason = "the broker has no management node, which needs RabbitMQ 4: " + condition});
      continue;
    }
    if (!sent_ && isAttached(receiver_) && pn_link_credit(sender_) > 0) send(requests_.front());
    pn_delivery_t* const delivery = pn_link_current(receiver_);
    if (!sent_ || delivery == nullptr || pn_delivery_partial(delivery)) return;
    std::string bytes(pn_delivery_pending(delivery), '\0');
    pn_link_recv(receiver_, bytes.data(), bytes.size());
    pn_delivery_settle(delivery);
    finish(decode(bytes));
  }
}

void BoundQueues::send(const Request& request) {
  const std::string id = std::to_string(++lastId_);
  std::string bytes;
  pn_data_t* const fields = data_.start(section::properties, PN_LIST);
  pn_data_put_string(fields, bytesOf(id));
  pn_data_put_null(fields);
  for (const std::string& text : {request.path, request.method, std::string("$me")})
    pn_data_put_string(fields, bytesOf(text));
  data_.appendTo(bytes);
  if (request.putFields) {
    request.putFields(data_.start(section::value, PN_MAP));
    data_.appendTo(bytes);
  } else {
    bytes += {'\0', '\x53', static_cast<char>(section::value), '\x40'};
  }
  // Proton writes flows before transfers, so the broker has this credit when it answers.
  pn_link_flow(receiver_, 1);
  pn_delivery_t* const delivery = pn_delivery(sender_, pn_dtag(id.data(), id.size()));
  pn_link_send(sender_, bytes.data(), bytes.size());
  pn_link_advance(sender_);
  pn_delivery_settle(delivery);
  sent_ = true;
}

BoundQueues::Response BoundQueues::decode(std::string_view bytes) {
  constexpr int subjectField = 3;
  Response response;
  std::string_view explanation;
  try {
    while (!bytes.empty()) {
      const Described part(bytes);
      if (part.code == section::properties) {
        pn_data_t* const fields = data_.open(part.value);
        for (int field = 0; field <= subjectField; ++field) pn_data_next(fields);
        response.status = textAt(fields).value_or("");
      } else if (part.code == section::value) {
        explanation = part.contents(PN_STRING).value_or("");
        pn_data_t* const map = data_.open(part.value);
        response.consumers = findKey(map, "consumer_count") ? pn_data_get_uint(map) : 0;
      }
    }
  } catch (const Undecodable& error) {
    return {.reason = fmt::format("the broker's answer cannot be read, since {}", error.what())};
  }
  if (!response.status.starts_with('2'))
    response.reason = fmt::format("{:.10} {:.500}", response.status, explanation);
  return response;
}

void BoundQueues::finish(const Response& response) {
  const Request request = std::move(requests_.front());
  requests_.pop_front();
  sent_ = false;
  waitingSince_.reset();
  request.answered(response);
}

void BoundQueues::sessionEnded(pn_session_t* session, const std::string& condition) {
  if (session != session_) return;
  session_ = nullptr;
  if (!requests_.empty()) finish({.reason = condition.empty() ? "the broker ended the session" : condition});
}

}  // namespace topicbridge::amqp
