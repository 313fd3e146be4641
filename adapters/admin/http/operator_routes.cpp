
#include "adapters/admin/http/admin_json.h"
#include "adapters/admin/http/routes.h"
#include "mappings/text/text.h"

namespace topicbridge::http {
namespace {

void pause(Call& call, bool paused) {
  call.finishQuery();
  const std::vector<std::string> routes = call.gateway.pause(call.name, paused);
  for (const std::string& route : routes) call.record(route);
  call.answerWhenStored(json::serialize(json::object{{"routes", json::value_from(routes)}}));
}

void retire(Call& call, bool retiring) {
  call.finishQuery();
  call.gateway.retire(call.name, retiring);
  call.record(call.name);
  const size_t link = call.gateway.plan().find(call.name).value_or(0);
  json::array mappings;
  for (const MappingConfig& mapping : call.gateway.config().mappings) {
    if (mapping.from == link || mapping.to == link) mappings.emplace_back(mapping.name);
  }
  call.answerWhenStored(json::serialize(json::object{{"mappings", std::move(mappings)}}));
}

void startTrace(Call& call) {
  const Pattern parsed = call.pattern("pattern").value_or(Pattern::parse("#", Syntax::mq));
  call.finishQuery();
  call.answer(json::serialize(json::object{{"trace", call.gateway.tracer().watch(parsed)}}));
}

void readTrace(Call& call) {
  call.finishQuery();
  const auto news = call.gateway.tracer().read(call.name);
  if (!news)
    throw Refusal(Reason::unknownObject, "that trace has ended; a trace ends when it is not read for a while",
                  "start a new trace");
  json::array events;
  for (const Tracer::Event& event : news->events) {
    json::array decisions;
    for (const auto& [outcome, subject, detail] : event.decisions)
      decisions.push_back(
          json::object{{"outcome", outcome}, {"subject", printable(subject)}, {"detail", printable(detail)}});
    events.push_back(json::object{{"time", isoTime(event.time)},
                                  {"link", event.link},
                                  {"topic", printable(event.topic)},
                                  {"id", printable(event.id)},
                                  {"bytes", event.bytes},
                                  {"body_start", printable(event.bodyStart)},
                                  {"decisions", std::move(decisions)}});
  }
  call.answer(json::serialize(json::object{{"events", std::move(events)}, {"missed", news->missed}}));
}

}  // namespace

std::vector<ApiRoute> operatorRoutes() {
  return {{"POST", "/api/routes/{name}/pause", Role::operatorRole, [](Call& call) { pause(call, true); },
           "pause"},
          {"POST", "/api/routes/{name}/resume", Role::operatorRole, [](Call& call) { pause(call, false); },
           "resume"},
          {"POST", "/api/links/{name}/retire", Role::admin, [](Call& call) { retire(call, true); }, "retire"},
          {"DELETE", "/api/links/{name}/retire", Role::admin, [](Call& call) { retire(call, false); },
           "cancel retirement"},
          {"POST", "/api/traces", Role::operatorRole, startTrace},
          {"GET", "/api/traces/{name}", Role::operatorRole, readTrace}};
}

}  // namespace topicbridge::http
