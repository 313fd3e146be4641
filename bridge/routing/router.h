#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "bridge/base/counters.h"
#include "bridge/message/json_fields.h"
#include "bridge/routing/routing_table.h"

namespace topicbridge {

struct Delivery;

// What decides where a message goes.
struct Arrival {
  size_t link = 0;
  std::string_view address;
  std::optional<std::string_view> carriedTopic;  // From tb_topic.
  std::optional<std::string_view> key;
  std::optional<std::string_view> replyTo;
  std::span<const size_t> coveredDomains;  // The domains that other gateways have served.
  const RouteSet* onlyRoutes = nullptr;    // If set, the first hop must be one of these.
  bool atQueue = false;                    // On a link with queues, the address is one, and not a topic.
  const Message* message = nullptr;        // For selectors and templates. Without one, it has no properties.
  std::string_view id;
  std::string_view fault;  // If set, why every copy can only be dead-lettered.
  // If set, tells for each copy whether it was made when the same message came before.
  const std::function<bool(const Delivery&)>* isRepeat = nullptr;
  JsonFields* json = nullptr;  // Of `message`. Without it, the message has no JSON body.
  bool isRouted = false;       // Its own routes have been followed before, so only goOn() adds copies.
};

struct Delivery {
  size_t route = 0;
  std::optional<size_t> after;  // The delivery that this one goes on from.
  std::string topic;
  std::string address;
  std::optional<std::string> replyTo;
  bool fixed = false;  // The address is not the topic's spelling.
  std::string types;   // The type lists of the routes that it has taken.
  std::string values;  // The text that templates have put into its topic.
  std::string edits;   // What those routes have changed in it; see edits.h.
  std::string fault;   // If set, why this copy can only be dead-lettered.
  // If set, the bus cannot publish this copy yet. It waits under this name, and goes no further until then.
  std::string parkedFor;
};

struct Skipped {
  size_t route = 0;
  std::string reason;
};

// A route whose selector was unknown for want of a JSON field.
struct Undecided {
  size_t route = 0;
  JsonLack lack;
};

// Routes a message once, breadth first, to every domain that the mappings reach. Does no I/O.
class Router {
 public:
  static constexpr size_t maxCopies = 1000;

  // The rules that the objects of a running bus add to the mappings.
  class BusRules {
   public:
    virtual ~BusRules() = default;
    // May give a copy for the bus a fault, park it, or turn a put into a publication.
    virtual void admit(Delivery& delivery) = 0;
    [[nodiscard]] virtual bool hides(const Pattern& pattern, std::string_view topic) const = 0;
  };

  // The addresses that templates have given so far.
  class AddressLimit {
   public:
    virtual ~AddressLimit() = default;
    // Whether the route has used that address before, or is below its `max_addresses`.
    [[nodiscard]] virtual bool admits(const Route& route, std::string_view address) const = 0;
  };

  // Without `aliases`, a reply-to is never shortened.
  explicit Router(const RoutingTable& table, BusRules* busRules = nullptr, ReplyAliases* aliases = nullptr,
                  const AddressLimit* addresses = nullptr);

  // The result holds until the next call. `skipped`, if given, is told of routes that matched in vain.
  std::span<const Delivery> route(const Arrival& arrival, std::vector<Skipped>* skipped = nullptr);

  // Adds to the last result the routes that go on from a fixed address, where a subscription sends a copy.
  // That copy is made from the delivery `after`, or else from the arrival, which must still exist.
  std::span<const Delivery> goOn(size_t link, std::string_view address, std::string_view topic,
                                 std::optional<size_t> after);

  // Of the last result.
  [[nodiscard]] std::span<const Undecided> undecided() const { return undecided_; }

 private:
  using AddressReaders = RoutingTable::AddressReaders;
  // A message in one domain: as it arrived, or as it is delivered there.
  struct Place {
    size_t link;
    std::string_view address;
    std::optional<std::string_view> carriedTopic;
    std::optional<size_t> delivery;
    std::string_view fault;  // If set, why a copy made from here can only be dead-lettered.
  };

  std::span<const Delivery> spread(size_t first);
  void present(std::optional<size_t> delivery);
  bool selects(size_t id, Delivery& delivery);
  bool shape(std::string_view topic, Delivery& delivery);
  bool isDuplicate(const Delivery& delivery, bool mayHaveTwin);
  [[nodiscard]] JsonFields& json() { return arrival_->json == nullptr ? noJson_ : *arrival_->json; }
  void followTopic(const Place& place);
  void followAddress(const Place& place);
  void followUnnamed(const AddressReaders& readers, const Place& place);
  void followByAddress(const Place& place);
  void followMatches(std::string_view topic, const Place& place);
  void follow(size_t id, std::string_view topic, const Place& place);
  [[nodiscard]] bool isAllowed(size_t id, const Place& place) const;
  [[nodiscard]] bool isOnPath(size_t domain, std::optional<size_t> delivery) const;
  [[nodiscard]] bool mayStay(const Route& route, const Place& place) const;
  [[nodiscard]] const Delivery* twinOf(const Delivery& delivery) const;
  void address(Delivery& delivery) const;
  [[nodiscard]] std::optional<std::string> replyToOf(size_t id, const Place& place) const;
  [[nodiscard]] std::string renameReplyTo(size_t id, std::string_view replyTo) const;
  [[nodiscard]] std::vector<size_t> routesBringingBack(size_t id, std::string_view replyTo) const;
  [[nodiscard]] std::optional<std::string> shortenReplyTo(size_t id, std::string_view replyTo) const;
  void expandAlias(Delivery& delivery) const;
  Delivery& draft(size_t id, const Place& place);

  template <typename Reason>
  void skip(size_t id, const Reason& reason) {
    if (skipped_ != nullptr) skipped_->push_back({id, reason()});
  }

  const RoutingTable& table_;
  const Plan& plan_;
  BusRules* busRules_;
  ReplyAliases* aliases_;  // Null unless some link limits a reply-to.
  const AddressLimit* addresses_;

  // The state of one call. Its buffers are kept, so that routing does not allocate.
  const Arrival* arrival_ = nullptr;
  std::vector<Skipped>* skipped_ = nullptr;
  std::vector<Delivery> deliveries_;  // Never moves: places view it.
  size_t count_ = 0;
  std::vector<size_t> matches_;
  std::string topic_;
  std::vector<Undecided> undecided_;
  Message presented_;  // The message as the route in hand reads it.
  const Message blank_;
  JsonFields noJson_{blank_};
};

}  // namespace topicbridge
