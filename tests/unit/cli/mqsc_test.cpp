#include <fmt/format.h>

#include "cli/mqsc/review.h"
#include "cli/mqsc/session.h"
#include "tests/unit/support/bus_fixture.h"

namespace topicbridge::test {
namespace {

using testing::AllOf;

std::string verify(const std::string& script) {
  std::string report;
  mqsc::Verifier verifier;
  const auto check = [&](const mqsc::Command& command) {
    verifier.check(command);
    return mqsc::Reply{};
  };
  for (const mqsc::Statement& statement : mqsc::Script(script).statements)
    report += mqsc::evaluate(statement, check).report;
  return report;
}

TEST(MqscScript, JoinsLinesByRunmqscsRules) {
  std::vector<std::string> commands;
  const mqsc::Script script(
      "* a comment +\n\nDEF QL(A) DESCR('one +  \n*  CRDATE(2001-02-03) +\n\n    two -\n  three') MAX+\n "
      "DEPTH(1)\n"
      "  * indented\nDEF SUB(S) SELECTOR('2 +\n  * 3 = 6');\n end;\nDEF QL(NEVER)\n");
  commands.reserve(script.statements.size());
  for (const mqsc::Statement& statement : script.statements)
    commands.push_back(fmt::format("{} {}", statement.line(), statement.text));
  EXPECT_THAT(commands, ElementsAre("3 DEF QL(A) DESCR('one two   three') MAXDEPTH(1)",
                                    "10 DEF SUB(S) SELECTOR('2 * 3 = 6');"));
}

TEST(MqscScript, FoldsOnlyWhatHasNoQuotes) {
  const mqsc::Command command =
      mqsc::parseCommand("Def\tsub ('it''s'),topicstr( news/uk ), destql (q1) DestType(queue) destqm('Qm');");
  EXPECT_EQ(command.name, "it's");
  EXPECT_EQ(command.attributes,
            (std::map<std::string, std::string>{
                {"TOPICSTR", "NEWS/UK"}, {"DEST", "Q1"}, {"DESTCLAS", "PROVIDED"}, {"DESTQMGR", "Qm"}}));
  EXPECT_THAT(command.notes, ElementsAre(HasSubstr("upper case")));
}

TEST(MqscScript, AMisspellingIsAnErrorWithItsPlace) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"DEFI QLOCAL(A)", "line 1, column 1: \"DEFI\" is not a command.\n  Fix: write DEFINE"},
      {"DEFINE CHANEL(A)", "write CHANNEL"},
      {"DEFINE QLOCAL(A) +\n* note\n   MAXDEPHT(1)", "line 3, column 4"},
      {"DEFINE QLOCAL(A) TRIGGR", "write TRIGGER"},
      {"DEFINE QLOCAL(A) CURDEPTH(1)", "not a parameter"},
      {"DEFINE QLOCAL(A) MAXDEPTH(1) MAXDEPTH(2)", "twice"},
      {"DEFINE QLOCAL(A) REPLACE NOREPLACE", "opposite"},
      {"DEFINE QLOCAL(A) MAXDEPTH(1000000000)", "0 to 999999999"},
      {"DEFINE QLOCAL(A) MAXDEPTH", "needs a value"},
      {"DEFINE QLOCAL(A) PUT(YES)", "ENABLED, DISABLED"},
      {"DEFINE QLOCAL(A) DESCR(two words)", "one value"},
      {"DEFINE QLOCAL(A) DESCR('open)", "never closed"},
      {"DEFINE QLOCAL(A DESCR('x')", "never closed"},
      {"DEFINE QLOCAL(\"A\")", "single quotes"},
      {"DEFINE QLOCAL({{ .X }})", "template"},
      {"DEFINE QLOCAL(A-B)", "1 to 48"},
      {"DEFINE QLOCAL(" + std::string(49, 'A') + ")", "1 to 48"},
      {"DEFINE QLOCAL", "needs a name"},
      {"DELETE QLOCAL(A*)", "only DISPLAY"},
      {"DEL QLOCAL(A)", "not a command"},
      {"DEFINE QL(A); DEFINE QL(B)", "new line"},
      {"DEFINE QL(A) +", "script ends"},
      {"# a comment", "first column"},
      {"DEFINE TOPIC(T)", "no TOPICSTR"},
      {"DEFINE TOPIC(T) TOPICSTR('caf\xE9')", "UTF-8"},
      {"DEFINE SUB(S) TOPICSTR('a%x') WSCHEMA(CHAR)", "escape character"},
      {"DEFINE SUB(S) DEST(Q)", "no topic"},
      {"DEFINE SUB(S) TOPICSTR('t')", "has no queue"},
      {"DEFINE SUB(S) TOPICSTR('t') DEST(' ') DESTQMGR(K)", "has no queue"},
      {"DEFINE SUB(S) TOPICSTR('t') DEST('a-b')", "1 to 48"},
      {"START MONITOR(X)", "Fix: remove the command, since START does not apply to topicbridge.\n"},
      {"STOP CHANEL(X)", "with CHANNEL it would be skipped"},
      {"DEFINE SUB(S) TOPICSTR('t') +\n SELECTOR('a = ''x'' or or')", "line 2, column 25: 2459"},
      {"DISPLAY QLOCAL(*) WHERE(CURDEPTH > 0)", "EQ, NE"},
      {"DISPLAY QLOCAL(*) WHERE(CURDEPT GT 0)", "write CURDEPTH"},
      {"SET AUTHREC PROFILE(Q) OBJTYPE(QUEUE) AUTHADD(GET)", "PRINCIPAL or GROUP"},
      {"SET AUTHREC PROFILE(Q) OBJTYPE(QUEUE) GROUP(G) AUTHADD(GETT)", "cannot be \"GETT\""},
      {"SET AUTHREC PROFILE(Q) OBJTYPE(QUEUE) GROUP(G) AUTHADD(SUB)", "not an authority on a queue"},
      {"SET AUTHREC PROFILE('A**') OBJTYPE(QUEUE) GROUP(G) AUTHADD(GET)", "not a whole qualifier"},
      {"DEFINE QLOCAL(A) DESCR('" + std::string(mqsc::maxCommandBytes, 'x') + "')", "more than 65536 bytes"}};
  for (const auto& [script, expected] : cases)
    EXPECT_THAT(verify(script), AllOf(HasSubstr("AMQ8405I"), HasSubstr(expected))) << script.substr(0, 100);
}

TEST(MqscScript, WhatMeansNothingHereIsSkippedByName) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"DEF CHL(C) CHLTYPE(SDR) CONNAME(host(1414))", "DEFINE CHANNEL"},
      {"SET CHLAUTH('*') TYPE(BLOCKUSER)", "SET CHLAUTH"},
      {"ALTER QMGR CHLAUTH(DISABLED)", "ALTER QMGR"},
      {"REFRESH SECURITY(*)", "REFRESH SECURITY"},
      {"START LISTENER(L)", "START LISTENER"},
      {"DEFINE QREMOTE(R) RNAME(Q)", "DEFINE QREMOTE"},
      {"SET AUTHREC OBJTYPE(QMGR) GROUP('g') AUTHADD(CONNECT)", "authority on QMGR"},
      {"DEFINE QLOCAL(A) NOSHARE USAGE(XMITQ)", "NOSHARE, USAGE"},
      {"DEFINE SUB(S) TOPICSTR('t') DEST(Q) DURABLE(YES) DESCR('x') SHARED(YES) PUBUSER(u)",
       "SHARED, PUBUSER"}};
  for (const auto& [script, expected] : cases)
    EXPECT_THAT(verify("\n" + script), testing::StartsWith("At line 2: skipped " + expected + ", which"));
}

TEST(MqscScript, ASubscriptionMayTakeItsQueueFromElsewhere) {
  for (const char* script : {"DEFINE SUB(S) TOPICSTR('t') DESTCLAS(MANAGED)", "DEFINE SUB(S) LIKE(OTHER)",
                             "DEFINE SUB(S) TOPICSTR('t') DEST('a-b') DESTQMGR(K)",
                             "ALTER SUB(SYSTEM.DEFAULT.SUB) DEST(Q)\nDEFINE SUB(S) TOPICSTR('t')"})
    EXPECT_EQ(verify(script), "") << script;
}

TEST(MqscScript, WhatWorksDifferentlyThanItReadsGetsANote) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"ALTER QMGR CCSID(1208) DEADQ(APP.DLQ) FORCE", "dead letters go to SYSTEM.DEAD.LETTER.QUEUE"},
      {"ALTER QMGR MAXMSGL(100)", "each queue's own MAXMSGL"},
      {"DEFINE TOPIC(T) TOPICSTR('plant/+/temp')", "+ is plain text"},
      {"DEFINE TOPIC(T) TOPICSTR('plant/#')", "# is plain text"},
      {"DEFINE SUB(S) TOPICSTR('plant/*/temp') DEST(Q)", "only + and # are wildcards"},
      {"DEFINE SUB(S) TOPICSTR('plant.#') DEST(Q)", "does not fill its level"},
      {"DEFINE SUB(S) TOPICSTR('plant/#') WSCHEMA(CHAR) DEST(Q)", "# is plain text"},
      {"DEFINE SUB(S) TOPICSTR('t') DEST(Q) SUBLEVEL(9)", "intercepts nothing"},
      {"DEFINE QLOCAL(Q) STREAMQ(COPY)", "no duplicates"},
      {"DEFINE QLOCAL(Q) CAPEXPRY(600)", "keep the expiry"}};
  for (const auto& [script, expected] : cases)
    EXPECT_THAT(verify(script), AllOf(HasSubstr("note: "), HasSubstr(expected), Not(HasSubstr("Fix:"))))
        << script;
  EXPECT_THAT(verify("ALTER QMGR DEADQ(APP.DLQ)"), Not(HasSubstr("not apply")));
  EXPECT_THAT(verify("DEFINE QLOCAL(Q) STREAMQ(' ') CAPEXPRY(NOLIMIT)\nDEFINE TOPIC(T) TOPICSTR('c++/a')\n"
                     "DEFINE SUB(S) TOPICSTR('a/+/#') DEST(Q) SUBLEVEL(1) REQONLY(NO)"),
              Not(HasSubstr("note:")));
}

using Mqsc = BusTest;

TEST_F(Mqsc, TheAliasThatTheNoteOnDeadqAdvisesReadsTheDeadLetters) {
  const std::string report = mqsc("ALTER QMGR DEADQ(APP.DLQ)");
  const size_t advice = report.find("DEFINE");
  mqsc(report.substr(advice, report.rfind('.') - advice));
  put(std::string(deadLetterQueue), {.body = "letter"});
  EXPECT_THAT(browse("APP.DLQ"), ElementsAre("letter"));
}

TEST_F(Mqsc, NotesThatALaterCommandCouldMakeUntrueAreJudgedAtTheEnd) {
  bus().authority.setUser("bob", {});
  const std::string early = R"(SET AUTHREC PROFILE(LATER) OBJTYPE(QUEUE) PRINCIPAL('bob') AUTHADD(GET)
      SET AUTHREC PROFILE(T) OBJTYPE(TOPIC) PRINCIPAL('bob') AUTHADD(PUB)
      DEFINE QALIAS(A) TARGET(LATER) REPLACE
      DEFINE QLOCAL(Q) BOQNAME(LATER) REPLACE
      DEFINE SUB(S) TOPICSTR('t/#') DEST(Q) SUBUSER('bob') REPLACE
)";
  EXPECT_THAT(mqsc(early),
              AllOf(HasSubstr("1: note: there is no queue LATER"), HasSubstr("2: note: there is no topic"),
                    HasSubstr("3: note: the alias"), HasSubstr("4: note: there is no queue"),
                    HasSubstr("5: note: SUBUSER \"bob\" has no SUB")));
  EXPECT_THAT(mqsc(early + "DEFINE QLOCAL(LATER)\nDEFINE TOPIC(T) TOPICSTR('t')\n"
                           "SET AUTHREC PROFILE(T) OBJTYPE(TOPIC) PRINCIPAL('bob') AUTHADD(SUB)"),
              Not(HasSubstr("note:")));
  EXPECT_THAT(
      mqsc("ALTER SUB(S) USERDATA('x')\nSET AUTHREC PROFILE(T) OBJTYPE(TOPIC) PRINCIPAL('bob') AUTHRMV(SUB)"),
      HasSubstr("gets nothing"));
}

TEST_F(Mqsc, ReplaceResetsAlterKeepsAndLikeCopies) {
  mqsc(
      "ALTER QLOCAL(SYSTEM.DEFAULT.LOCAL.QUEUE) BOTHRESH(7)\nDEFINE QL(A) MAXDEPTH(1) "
      "DESCR('d\xE9j\xE0')\nALTER QL(A) DEFPRTY(2)");
  put("A", {.body = "kept"});
  EXPECT_THAT(tryMqsc("DEFINE QL(A)"), HasSubstr("AMQ8150E"));
  EXPECT_THAT(tryMqsc("DEFINE QALIAS(A) REPLACE"), HasSubstr("is a QLOCAL"));
  EXPECT_THAT(tryMqsc("DEFINE QL(X) LIKE(NONE)"), HasSubstr("2085"));
  mqsc(
      "DEFINE QL(B) LIKE(A) MAXDEPTH(3)\nDEFINE QL(A) REPLACE\nDEFINE QL(C) "
      "LIKE(SYSTEM.ADMIN.COMMAND.QUEUE)");
  start({});
  EXPECT_EQ(
      mqsc("DISPLAY QLOCAL(*) BOTHRESH DEFPRTY MAXDEPTH WHERE(DESCR LK 'd*')\nDIS Q(A) CURDEPTH MAXDEPTH"),
      R"(AMQ8409I: Display Queue details.
   QUEUE(B)                                TYPE(QLOCAL)
   BOTHRESH(7)                             DEFPRTY(2)
   DESCR(déjà)                             MAXDEPTH(3)
AMQ8409I: Display Queue details.
   QUEUE(A)                                TYPE(QLOCAL)
   CURDEPTH(1)                             MAXDEPTH(5000)
)");
}

TEST_F(Mqsc, DisplaysFilterByNameAndCondition) {
  mqsc("DEF QL(A.1) MAXDEPTH(9)\nDEF QL(A.2) MAXDEPTH(10)\nDEF QA(A.3) TARGET(A.1)\nDEF QL(B)");
  const auto names = [&](const std::string& command) {
    std::string found;
    for (const char* name : {"A.1", "A.2", "A.3", "B"})
      found += countOf(tryMqsc(command), fmt::format("QUEUE({})", name)) > 0 ? name : "";
    return found;
  };
  EXPECT_EQ(names("DIS Q(A*)"), "A.1A.2A.3");
  EXPECT_EQ(names("DIS Q('A*') TYPE(QALIAS)"), "A.3");
  EXPECT_EQ(names("DIS QL(*) WHERE(MAXDEPTH GT 9)"), "A.2B");
  EXPECT_EQ(names("DIS QL(A.*) WHERE(MAXDEPTH LE 9)"), "A.1");
  EXPECT_EQ(names("DIS Q(*) WHERE(TARGET EQ A.1)"), "A.3");
  EXPECT_THAT(tryMqsc("DIS QL(Z*)"), HasSubstr("AMQ8147E"));
}

TEST_F(Mqsc, StatusShowsDepthAgeAndResolvedAttributes) {
  mqsc("DEF QL(Q)\nDEF TOPIC(T) TOPICSTR('lab') DEFPRTY(3)\nDEF SUB(S) TOPICSTR('lab/#') DEST(Q)");
  publish("lab/a/b", {.body = "x", .retain = true});
  EXPECT_THAT(mqsc("DIS SBSTATUS(S)"), AllOf(HasSubstr("NUMMSGS(1)"), HasSubstr("CURDEPTH(1)")));
  start({});
  EXPECT_TRUE(runUntil([&] { return countOf(mqsc("DIS QSTATUS(Q) MSGAGE"), "MSGAGE(0)") == 0; }));
  get({"", "Q"});
  EXPECT_THAT(mqsc("DIS QS(Q)"),
              AllOf(HasSubstr("CURDEPTH(1)"), HasSubstr("UNCOM(1)"), HasSubstr("IPPROCS(1)")));
  EXPECT_EQ(countOf(mqsc("DIS TPSTATUS('lab/#')"), "DEFPRTY(3)"), 3);
  EXPECT_THAT(mqsc("DIS TPSTATUS TOPICSTR('lab/+/b')"),
              AllOf(HasSubstr("RETAINED(YES)"), HasSubstr("SUBCOUNT(1)"), HasSubstr("ADMIN( )")));
  EXPECT_THAT(mqsc("DIS TPSTATUS('lab/x') TYPE(SUB)"), HasSubstr("SUB(S)"));
  EXPECT_THAT(tryMqsc("ALTER SUB(S) SELECTOR('a = 1')\nALTER SUB(S) TOPICSTR('x')"),
              AllOf(HasSubstr("2524"), HasSubstr("2510")));
  mqsc(fmt::format("DELETE SUB SUBID({})", bus().subscriptions.find("S")->definition["id"]));
  EXPECT_THAT(tryMqsc("DIS SUB(S)"), HasSubstr("2428"));
}

TEST_F(Mqsc, WhatWouldFailInSilenceIsSaid) {
  start({"name: in, from: a, to: bus, topic: t/#, types: {n: int}"});
  mqsc("DEF QL(BASE)\nDEF QA(ALIAS) TARGET(BASE)");
  EXPECT_THAT(mqsc("DEF SUB(S) TOPICSTR('t/x') DEST(ALIAS) SELECTOR('n > 1 AND total > 1')"),
              AllOf(HasSubstr("add `types: {total: double}`"), Not(HasSubstr("{n:"))));
  EXPECT_THAT(tryMqsc("DELETE QL(BASE)"), HasSubstr("2042"));
  EXPECT_THAT(tryMqsc("ALTER TOPIC(SYSTEM.BASE.TOPC) PUB(DISABLED)"), HasSubstr("2085"));
  for (const char* topic : {"k/1", "other"}) publish(topic, {.body = "x", .retain = true});
  EXPECT_EQ(countOf(mqsc("CLEAR TOPICSTR('k*')\nCLEAR TOPICSTR('k/#')\nCLEAR TOPICSTR('*')"),
                    "nothing was retained"),
            1);
}

TEST_F(Mqsc, RoutesShowAsReadOnlySubscriptions) {
  start({"name: m, from: a, to: k, topic: s/#, to_address: all, selector: kind = 'x', bidirectional: true"});
  EXPECT_THAT(mqsc("DISPLAY SUB(*)"),
              AllOf(HasSubstr("SUB(m:a>k)"), HasSubstr("SUB(m:k>a)"), HasSubstr("DEST(all)"),
                    HasSubstr("DESTQMGR(k)"), HasSubstr("SELECTOR(kind = 'x')"), HasSubstr("SOURCE(k all)")));
  EXPECT_EQ(countOf(tryMqsc("DELETE SUB('m:a>k')\nALTER SUB('m:a>k') DEST(Q)\nDEFINE SUB('m:a>k') "
                            "TOPICSTR('t') DESTCLAS(MANAGED) REPLACE"),
                    "read-only"),
            3);
}

TEST_F(Mqsc, ADumpOfAQueueManagerLoads) {
  const std::string report =
      mqsc(R"(*******************************************************************************
* Queue manager name: QM1
ALTER QMGR +
   CCSID(1208) +
   FORCE
DEFINE QLOCAL('SYSTEM.DEAD.LETTER.QUEUE') +
*  ALTDATE(2020-01-02) +
   BOQNAME(' ') +
   CLCHNAME(' ') +
   DEFPSIST(NO) +
   DESCR('The "dead" +NAME+ queue') +
   HARDENBO +
   MAXDEPTH(999999999) +
   REPLACE
DEFINE QLOCAL('LAB.IN') +
   NOSHARE +
   REPLACE
DEFINE QALIAS('SYSTEM.DEFAULT.ALIAS.QUEUE') TARGET(' ') PROPCTL(COMPAT) REPLACE
DEFINE TOPIC('SYSTEM.BASE.TOPIC') TOPICSTR('') DURSUB(YES) PUB(ENABLED) MDURMDL('SYSTEM.DURABLE.MODEL.QUEUE') REPLACE
DEFINE TOPIC('SYSTEM.DEFAULT.TOPIC') TOPICSTR('') DURSUB(ASPARENT) USEDLQ(ASPARENT) REPLACE
DEFINE TOPIC('SYSTEM.BROKER.DEFAULT.STREAM') TOPICSTR('') WILDCARD(BLOCK) REPLACE
DEFINE TOPIC('SYSTEM.BROKER.DEFAULT.SUBPOINT') TOPICSTR('') WILDCARD(BLOCK) REPLACE
DEFINE SUB('SYSTEM.DEFAULT.SUB') TOPICSTR('') TOPICOBJ(' ') DEST(' ') DESTQMGR(' ') DESTCLAS(PROVIDED) REPLACE
DEFINE SUB('lab in') +
   TOPICSTR('#') +
   TOPICOBJ('SYSTEM.BASE.TOPIC') +
   DEST('LAB.IN') +
   DESTQMGR('QM1') +
   DESTCORL(414D5120514D3120) +
   PUBACCT(0000) +
   SELECTOR('') +
   SUBUSER('mqm') +
*  SUBID(414D5120514D3120) +
   REPLACE
ALTER QLOCAL(SYSTEM.ADMIN.QMGR.EVENT) MAXDEPTH(1)
SET AUTHREC PROFILE('@class') GROUP('mqm') OBJTYPE(QUEUE) AUTHADD(CRT)
SET AUTHREC PROFILE('SYSTEM.BASE.TOPIC') GROUP('mqm') OBJTYPE(TOPIC) AUTHADD(CHG,CLR,DLT,DSP,PASSALL,CTRL,PUB,SUB,RESUME)
)");
  EXPECT_THAT(report, AllOf(HasSubstr("skipped DESTCORL, PUBACCT"), HasSubstr("SYSTEM.ADMIN.QMGR.EVENT"),
                            Not(HasSubstr("note:"))));
  start({});
  publish("lab/x", {.body = "through"});
  EXPECT_THAT(browse("LAB.IN"), ElementsAre("through"));
}

TEST_F(Mqsc, ItsOwnDumpMakesTheSameBusAgain) {
  mqsc(R"(DEFINE QLOCAL('q%/x') DESCR('it''s +') BOTHRESH(2) BOQNAME(LATER) PUT(DISABLED)
          DEFINE QALIAS(A) TARGET('q%/x')
          DEFINE TOPIC(GONE) TOPICSTR('gone')
          DEFINE TOPIC(T) TOPICSTR('t')
          DEFINE SUB('before the block') TOPICSTR('#') DESTCLAS(MANAGED) SELECTOR('s = ''x''')
          DEFINE SUB(ORPHAN) TOPICOBJ(GONE) TOPICSTR('+') DEST(A)
          ALTER TOPIC(T) WILDCARD(BLOCK)
          DEFINE SUB('after the block') TOPICSTR('#') DEST(A) EXPIRY(36000)
          DEFINE SUB(FAR) TOPICOBJ(T) DEST('x') DESTQMGR(K)
          ALTER TOPIC(SYSTEM.BASE.TOPIC) SUB(DISABLED) DURSUB(NO)
          ALTER QLOCAL(SYSTEM.DEFAULT.LOCAL.QUEUE) MAXDEPTH(1)
          DELETE TOPIC(GONE)
          SET AUTHREC PROFILE('t/#') OBJTYPE(TOPIC) PRINCIPAL('ann', 'bob') AUTHADD(PUB, SUB)
          SET AUTHREC PROFILE('q*') OBJTYPE(QUEUE) GROUP('g') AUTHADD(NONE))");
  const std::string script = mqsc::dump(gateway());
  const std::string managed = bus().subscriptions.find("before the block")->destination;
  stop();
  std::filesystem::remove_all(storeFile().parent_path());
  start({});
  for (int round = 0; round < 2; ++round) {
    mqsc(script);
    EXPECT_EQ(mqsc::dump(gateway()), script);
  }
  EXPECT_EQ(bus().subscriptions.find("before the block")->destination, managed);
  EXPECT_THAT(bus().subscriptions.find("before the block")->blocked, IsEmpty());
  EXPECT_THAT(bus().subscriptions.find("after the block")->blocked, ElementsAre("t"));
  EXPECT_EQ(bus().subscriptions.find("ORPHAN")->filter.text, "gone/+");
  EXPECT_EQ(bus().topics.inherited("t", "SUB"), "DISABLED");
  EXPECT_EQ(countOf(mqsc("DISPLAY AUTHREC PROFILE('t/x')"), "AUTHLIST(PUB,SUB)"), 2);
}

}  // namespace
}  // namespace topicbridge::test
