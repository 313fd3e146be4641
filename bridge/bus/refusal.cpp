#include "bridge/bus/refusal.h"

#include <fmt/format.h>

#include "bridge/adapter/refusal_rule.h"
#include "mappings/text/text.h"

namespace topicbridge {

std::string_view nameOf(Reason reason) {
  switch (reason) {
    case Reason::aliasBaseType: return "MQRC_ALIAS_BASE_Q_TYPE_ERROR";
    case Reason::alreadyConnected: return "MQRC_ALREADY_CONNECTED";
    case Reason::backedOut: return "MQRC_BACKED_OUT";
    case Reason::getInhibited: return "MQRC_GET_INHIBITED";
    case Reason::noHandle: return "MQRC_HANDLE_NOT_AVAILABLE";
    case Reason::syncpointLimit: return "MQRC_SYNCPOINT_LIMIT_REACHED";
    case Reason::tooManyConnections: return "MQRC_MAX_CONNS_LIMIT_REACHED";
    case Reason::tooBigForQueue: return "MQRC_MSG_TOO_BIG_FOR_Q";
    case Reason::tooBigForGateway: return "MQRC_MSG_TOO_BIG_FOR_Q_MGR";
    case Reason::notAuthorized: return "MQRC_NOT_AUTHORIZED";
    case Reason::objectChanged: return "MQRC_OBJECT_CHANGED";
    case Reason::objectInUse: return "MQRC_OBJECT_IN_USE";
    case Reason::objectType: return "MQRC_OBJECT_TYPE_ERROR";
    case Reason::options: return "MQRC_OPTIONS_ERROR";
    case Reason::putInhibited: return "MQRC_PUT_INHIBITED";
    case Reason::queueDeleted: return "MQRC_Q_DELETED";
    case Reason::queueFull: return "MQRC_Q_FULL";
    case Reason::queueNotEmpty: return "MQRC_Q_NOT_EMPTY";
    case Reason::noSpace: return "MQRC_Q_SPACE_NOT_AVAILABLE";
    case Reason::unknownAliasBase: return "MQRC_UNKNOWN_ALIAS_BASE_Q";
    case Reason::unknownObject: return "MQRC_UNKNOWN_OBJECT_NAME";
    case Reason::unknownRemote: return "MQRC_UNKNOWN_REMOTE_Q_MGR";
    case Reason::objectExists: return "MQRC_OBJECT_ALREADY_EXISTS";
    case Reason::resourceProblem: return "MQRC_RESOURCE_PROBLEM";
    case Reason::format: return "MQRC_FORMAT_ERROR";
    case Reason::objectName: return "MQRC_OBJECT_NAME_ERROR";
    case Reason::quiescing: return "MQRC_Q_MGR_QUIESCING";
    case Reason::topicString: return "MQRC_TOPIC_STRING_ERROR";
    case Reason::noSubscription: return "MQRC_NO_SUBSCRIPTION";
    case Reason::subscriptionInUse: return "MQRC_SUBSCRIPTION_IN_USE";
    case Reason::subscriptionExists: return "MQRC_SUB_ALREADY_EXISTS";
    case Reason::durabilityNotAllowed: return "MQRC_DURABILITY_NOT_ALLOWED";
    case Reason::selectorSyntax: return "MQRC_SELECTOR_SYNTAX_ERROR";
    case Reason::publicationFailure: return "MQRC_PUBLICATION_FAILURE";
    case Reason::subscribeInhibited: return "MQRC_SUB_INHIBITED";
    case Reason::topicNotAlterable: return "MQRC_TOPIC_NOT_ALTERABLE";
    case Reason::invalidDestination: return "MQRC_INVALID_DESTINATION";
    case Reason::selectorNotAlterable: return "MQRC_SELECTOR_NOT_ALTERABLE";
  }
  return "";
}

Refusal::Refusal(Reason reason, const std::string& cause, std::string fix)
    : Problem(fmt::format("{} {}: {}", static_cast<unsigned>(reason), nameOf(reason), cause), std::move(fix)),
      reason_(reason) {}

Refusal::Refusal(const std::string& who, const Refusal& ofCopy)
    : Refusal(Reason::publicationFailure,
              fmt::format("no subscriber gets the publication, since {} cannot take its copy: {}", who,
                          ofCopy.what()),
              ofCopy.fix()) {
  rootReason_ = ofCopy.reason();
}

bool Refusal::isTemporary() const {
  RefusalCause cause = RefusalCause::unstated;
  if (reason_ == Reason::tooBigForQueue) cause = RefusalCause::tooLarge;
  if (reason_ == Reason::topicString) cause = RefusalCause::invalidAddress;
  return refused(cause, "").kind == Outcome::Kind::unavailable;
}

Refusal goneWithItsOwner(std::string_view name) {
  return {Reason::unknownObject, fmt::format("the temporary destination {} does not exist", inQuotes(name)),
          "reply before the connection that made it closes, or reply to a defined queue"};
}

}  // namespace topicbridge
