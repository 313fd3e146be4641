
#include "adapters/admin/http/admin_json.h"
#include "adapters/admin/http/routes.h"
#include "mappings/text/text.h"

namespace topicbridge::http {
namespace {

void pause(Call& call, bool paused) {
  call.finishQuery();
  call.answerWhenStored(
      json::serialize(json::object{{"routes", json::value_from(call.gateway.pause(call.name, paused))}}));
}

void retire(Call& call, bool retiring) {
  call.finishQuery();
  call.gateway.retire(call.name, retiring);
  const size_t link = call.gateway.plan().find(call.name).value_or(0);
  json::array mappings;
  for (const MappingConfig& mapping : call.gateway.config().mappings) {
    if (mapping.from == link || mapping.to == link) mappings.emplace_back(mapping.name);
  }
  call.answerWhenStored(json::serialize(json::object{{"mappings", std::move(mappings)}}));
}

void startTrace(Call& call) {
  const auto pattern = call.text("pattern");
  const std::string syntax = call.text("syntax").value_or("");
  call.finishQuery();
  if (!syntax.empty() && syntax != "mq" && syntax != "was")
    throw Problem("`syntax` is not mq or was", "write mq or was");
  const Syntax named = syntax == "mq" ? Syntax::mq : Syntax::was;
  const Pattern parsed = Pattern::parse(pattern.value_or("#"), syntax.empty() ? Syntax::automatic : named);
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
  return {{"POST", "/api/routes/{name}/pause", true, [](Call& call) { pause(call, true); }},
          {"POST", "/api/routes/{name}/resume", true, [](Call& call) { pause(call, false); }},
          {"POST", "/api/links/{name}/retire", true, [](Call& call) { retire(call, true); }},
          {"DELETE", "/api/links/{name}/retire", true, [](Call& call) { retire(call, false); }},
          {"POST", "/api/traces", true, startTrace},
          {"GET", "/api/traces/{name}", true, readTrace}};
}

}  // namespace topicbridge::http
