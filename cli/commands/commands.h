#pragma once

#include "cli/daemon/daemon.h"
#include "cli/support/output.h"

// Each command returns its exit status, or throws Problem. `run` is in daemon.h.
namespace topicbridge::cli {

int check(const Arguments& arguments);
int explain(const Arguments& arguments);
int test(const Arguments& arguments);
int probe(const Arguments& arguments);
int status(const Arguments& arguments);
int reload(const Arguments& arguments);
int retire(const Arguments& arguments);
int pauseRoute(const Arguments& arguments);
int resumeRoute(const Arguments& arguments);
int trace(const Arguments& arguments);
int listDeadLetters(const Arguments& arguments);
int showDeadLetters(const Arguments& arguments);
int retryDeadLetters(const Arguments& arguments);
int purgeDeadLetters(const Arguments& arguments);
int find(const Arguments& arguments);
int listBacklog(const Arguments& arguments);
int purgeBacklog(const Arguments& arguments);
int replay(const Arguments& arguments);
int audit(const Arguments& arguments);
int publish(const Arguments& arguments);
int put(const Arguments& arguments);
int get(const Arguments& arguments);
int runMqsc(const Arguments& arguments);
int setmqaut(const Arguments& arguments);
int addUser(const Arguments& arguments);
int setPassword(const Arguments& arguments);
int setGroups(const Arguments& arguments);
int setRole(const Arguments& arguments);
int removeUser(const Arguments& arguments);
int listUsers(const Arguments& arguments);
int importMosquitto(const Arguments& arguments);
int importWas(const Arguments& arguments);
int init(const Arguments& arguments);
int backUp(const Arguments& arguments);
int verifyStore(const Arguments& arguments);
int salvageStore(const Arguments& arguments);
int showConsole(const Arguments& arguments);

// Returns the index of the link with that name. Throws Problem.
size_t findLink(const std::vector<LinkConfig>& links, const std::string& name);

}  // namespace topicbridge::cli
