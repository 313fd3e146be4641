#include "adapters/admin/console/console.h"

#include <fmt/format.h>

#include "adapters/admin/console/explanation.h"
#include "adapters/admin/console/topic_listing.h"
#include "mappings/text/text.h"

namespace topicbridge::console {
namespace {

// Trusted types make the browser itself refuse to turn any text into markup.
constexpr const char* pagePolicy =
    "script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "
    "form-action 'none'; require-trusted-types-for 'script'; trusted-types 'none'";
constexpr size_t usualPage = 100;
constexpr size_t largestPage = 500;
constexpr size_t subscriptionsPerTurn = 10'000;

const char* contentTypeOf(std::string_view name) {
  if (name.ends_with(".html")) return "text/html; charset=utf-8";
  if (name.ends_with(".css")) return "text/css; charset=utf-8";
  return name.ends_with(".svg") ? "image/svg+xml" : "text/javascript; charset=utf-8";
}

size_t linkNamed(const Plan& plan, const std::string& name) {
  if (const auto link = plan.find(name)) return *link;
  throw Problem(fmt::format("there is no link {}", inQuotes(name)), "set `from` to a link's name, or to bus");
}

void explain(http::Call& call) {
  const std::string from = call.text("from").value_or("");
  Question question{.topic = call.text("topic").value_or(""),
                    .address = call.text("address").value_or(""),
                    .key = call.text("key"),
                    .body = call.text("body").value_or(""),
                    .retain = call.flag("retain") == true};
  for (const std::string& property : call.texts("property")) question.properties.emplace_back(property);
  call.finishQuery();
  const Plan& plan = call.gateway.plan();
  question.link = linkNamed(plan, from);
  if ((question.topic.empty() && question.address.empty()) || !isUtf8(question.topic) ||
      !isUtf8(question.address))
    throw Problem("the topic is empty, or the topic or the address is not UTF-8", "give `topic` as text");
  call.answer(asJson(plan, follow(call.gateway.table(), question, &call.gateway)));
}

// Works in steps, so that a million subscriptions do not hold up the messages.
void listSubscriptions(http::Call& call, const std::shared_ptr<TopicListing>& listing,
                       const std::string& first) {
  const Subscriptions::ByName& all = call.gateway.bus().subscriptions.all();
  auto next = all.lower_bound(first);
  for (size_t seen = 0; next != all.end() && seen < subscriptionsPerTurn; ++next, ++seen)
    listing->addSubscription(next->second);
  if (next == all.end()) {
    call.answer(listing->json());
  } else {
    call.whenTried([&call, listing, name = next->first] { listSubscriptions(call, listing, name); });
  }
}

void listTopics(http::Call& call) {
  const auto listing = std::make_shared<TopicListing>(
      TopicListing::Query{.path = call.text("path"),
                          .contains = call.text("contains").value_or(""),
                          .afterLevel = call.text("after_level"),
                          .afterEntry = call.text("after_entry"),
                          .limit = call.number("limit", 1, largestPage).value_or(usualPage)});
  const auto from = call.text("from");
  call.finishQuery();
  const Plan& plan = call.gateway.plan();
  const size_t link = from ? linkNamed(plan, *from) : plan.bus();
  for (const Route& route : plan.routes) {
    if (!from || route.from == link) listing->addRoute(plan, route);
  }
  if (link != plan.bus()) {
    call.answer(listing->json());
    return;
  }
  for (const auto& [name, object] : call.gateway.bus().topics.all()) {
    if (!isBuiltIn(object)) listing->addTopicObject(object);
  }
  listSubscriptions(call, listing, "");
}

}  // namespace

std::vector<http::Page> pages() {
  std::vector<http::Page> pages;
  for (const WebFile& file : webFiles()) {
    pages.push_back({file.name == "index.html" ? "/" : fmt::format("/console/{}", file.name), [file] {
                       return http::Response{200, std::string(file.content), contentTypeOf(file.name),
                                             pagePolicy};
                     }});
  }
  return pages;
}

std::vector<http::ApiRoute> apiRoutes() {
  return {{"GET", "/api/explain", Role::viewer, explain},
          {"GET", "/api/topic-tree", Role::viewer, listTopics}};
}

}  // namespace topicbridge::console
