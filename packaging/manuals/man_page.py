"""Writes topicbridge(1)."""

DESCRIPTION = """\
A mapping subscribes on one publish/subscribe domain and republishes on another, one way or both.
A message is synced to disk before it is acknowledged, and a marker on each copy keeps it from looping.
Results go to standard output, and everything else to standard error.
Commands that talk to a running gateway find it through its data folder, so run them as the gateway's user."""

SIGNALS = [
    ("SIGTERM, SIGINT", "Stop. Subscriptions at the brokers and queued messages are kept."),
    ("SIGHUP", "Reload the config. The result is reported only in the log."),
]

ENVIRONMENT = [
    ("TOPICBRIDGE_TOKEN", "The admin token, for --url."),
    ("TOPICBRIDGE_PASSWORD", "The password, for --user."),
]


def roff(text):
    escaped = text.replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq").replace("`", r"\(ga")
    escaped = "".join(letter if letter.isascii() else rf"\[u{ord(letter):04X}]" for letter in escaped)
    return r"\&" + escaped if escaped.startswith(".") else escaped


def items(pairs):
    return [line for term, text in pairs for line in (".TP", rf"\fB{roff(term)}\fR", roff(text))]


def described(options):
    pairs = []
    for option in options:
        term = ", ".join(option.names)
        if term.startswith("-") and option.value:
            term += " " + option.value
        notes = [option.description, "Required" * option.required, option.default and f"By default {option.default}"]
        pairs.append((term, " ".join(note.rstrip(".") + "." for note in notes if note)))
    return items(pairs)


def render(root, version, settings, docs):
    lines = [f'.TH TOPICBRIDGE 1 "" "{version}" "User Commands"', ".ad l", ".nh",
             ".SH NAME", r"topicbridge \- gateway between JMS, MQTT, Kafka and AMQP publish/subscribe domains",
             ".SH SYNOPSIS", roff(root.usage),
             ".SH DESCRIPTION", roff(root.description.strip()), ".PP", roff(DESCRIPTION),
             ".SH OPTIONS", *described(root.options), ".SH COMMANDS"]
    for command in list(root.walk())[1:]:
        lines += [f'.SS "{roff(command.usage)}"', roff(command.description.rstrip(".") + ".")]
        lines += described(command.positionals)
        lines += described([option for option in command.options if option not in root.options])
        lines += [part for line in command.footer for part in (".PP", roff(line))]
    files = [
        (f"{settings}/topicbridge.yaml", "The service's config. Commands need -c to use it."),
        (f"{settings}/environment", "Variables for the service, if it exists. Only a restart reads it again."),
        ("/var/lib/topicbridge", "The service's data folder."),
    ]
    statuses = [line.removeprefix("Exit status: ") for line in root.footer if line.startswith("Exit status: ")]
    lines += [".SH EXIT STATUS", *map(roff, statuses),
              ".SH SIGNALS", *items(SIGNALS), ".SH ENVIRONMENT", *items(ENVIRONMENT), ".SH FILES", *items(files),
              ".SH SEE ALSO", roff(f"The manual in {docs}/docs, and the examples in {docs}/config.")]
    return "\n".join(lines) + "\n"
