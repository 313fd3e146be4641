openapi: 3.0.3
info:
  title: topicbridge
  version: 0.1.0
  description: >
    The admin port of a gateway. A 200 answer to a change means that it is synced to disk. A name in a path is
    percent-encoded, except that its slashes may stay. An unknown parameter is refused. reference/http.md has the limits.
    `x-role` is the least role that a user needs.
servers:
  - url: "http://127.0.0.1:8480"
security:
  - token: []
  - user: []

paths:
  /healthz:
    get:
      summary: Whether the process serves
      security: []
      responses:
        "200": {description: It does}
  /readyz:
    get:
      summary: Whether every link is connected and subscribed, and the store has room
      security: []
      responses:
        "200": {description: They are}
        "503": {description: They are not}
  /api/status:
    get:
      summary: Links, routes, queues and counters
      x-role: viewer
      responses:
        "200":
          description: What `topicbridge status --json` prints
          content: {application/json: {schema: {type: object}}}
        default: &refused {$ref: "#/components/responses/Refused"}
  /api/backup:
    post:
      summary: Copy the store into the data folder, for `topicbridge backup`
      x-role: admin
      responses:
        "200":
          description: The copy's path within the data folder. It is deleted when this connection ends
          content:
            application/json:
              schema: {type: object, properties: {file: {type: string}}}
        "503": {description: The disk lacks room, or failed}
  /api/explain:
    get:
      summary: Where the running mappings would take a message. Sends nothing
      x-role: viewer
      parameters:
        - {name: from, in: query, required: true, schema: {type: string}, description: "A link, or bus"}
        - {name: topic, in: query, schema: {type: string}, description: Required unless address is given}
        - {name: address, in: query, schema: {type: string}, description: The fixed address that it arrives at}
        - {name: key, in: query, schema: {type: string}}
        - {name: body, in: query, schema: {type: string}}
        - {name: retain, in: query, schema: {type: boolean}}
        - {name: property, in: query, schema: {type: array, items: {type: string}}, description: NAME=LITERAL}
      responses:
        "200":
          description: >-
            `deliveries`, each with the cause in `waits` if it would wait; `skipped`, whose `reason` starts with
            `dead-lettered:` or `dropped:` for those outcomes; and the bus's `subscribers`, if any
          content: {application/json: {schema: {type: object}}}
        default: *refused
  /api/topic-tree:
    get:
      summary: A page of one node of the topic tree
      x-role: viewer
      parameters:
        - {name: path, in: query, schema: {type: string}, description: "Its levels, as in a/+/b. Absent for the root"}
        - {name: from, in: query, schema: {type: string}, description: "Only what subscribes on this link, or on bus"}
        - {name: contains, in: query, schema: {type: string}, description: "A topic, or a piece of a name or pattern"}
        - {name: after_level, in: query, schema: {type: string}, description: The last page's next_level}
        - {name: after_entry, in: query, schema: {type: string}, description: The last page's next_entry}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 500, default: 100}}
      responses:
        "200":
          description: Up to `limit` levels, and as many entries
          content:
            application/json:
              schema:
                type: object
                properties:
                  subscriptions: {type: integer, description: "On the node or below it, routes included"}
                  levels:
                    type: array
                    items:
                      type: object
                      properties:
                        level: {type: string}
                        subscriptions: {type: integer}
                        has_levels: {type: boolean}
                  entries:
                    type: array
                    description: What stands on the node itself
                    items:
                      type: object
                      required: [kind, name, topic]
                      properties:
                        kind: {type: string, enum: [object, route, subscription]}
                        name: {type: string}
                        topic: {type: string}
                        selector: {type: string}
                        from: {type: string, description: A route's source}
                        to: {type: string, description: "A route's target, or a subscription's DESTQMGR"}
                        destination: {type: string}
                        user: {type: string}
                        durable: {type: boolean}
                        messages: {type: integer, description: Since the start}
                  next_level: {type: string, nullable: true}
                  next_entry: {type: string, nullable: true}
        default: *refused
  /metrics:
    get:
      summary: For Prometheus. reference/metrics.md lists them
      security: []
      responses:
        "200": {description: The text format}

  /api/reload:
    post:
      summary: Read the config again. Answers once the links have followed it, or after 10 s; 20 s if one is connecting
      x-role: admin
      parameters:
        - {name: dry_run, in: query, schema: {type: boolean}, description: Only say what would change}
        - {name: force, in: query, schema: {type: boolean}, description: "Allow no mappings, and dead-letter the backlog of deleted links"}
        - name: file
          in: query
          schema: {type: string}
          description: The config's path on the gateway's machine. Any but the gateway's own is refused without `dry_run`
      responses:
        "200":
          description: >
            `file`, `applied`, `report`, `changes` (each with `action`, `kind`, `name`, `detail` and `queued`), `queued`,
            `notes`, `pending`, the `failures` of MQSC files, and the `failed_links` that the reload has left down or
            refused (each with `name`, `state`, `error` and `report`)
        "409": {description: "Nothing has changed: `error`, `fix`, and the `report` that `check` would print"}
  /api/routes/{route}/pause:
    parameters:
      - &route {name: route, in: path, required: true, schema: {type: string}, description: A mapping or a route}
    post:
      summary: Keep its messages in its queue
      x-role: operator
      responses: &routes
        "200": {description: "`routes`, with their names"}
        default: *refused
  /api/routes/{route}/resume:
    parameters: [*route]
    post: {summary: Deliver again, x-role: operator, responses: *routes}
  /api/find:
    get:
      summary: A page of the copies that match, from the backlogs, the bus's queues, the dead letters and the history
      x-role: operator
      parameters:
        - {name: id, in: query, schema: {type: string}}
        - {name: correlation_id, in: query, schema: {type: string}}
        - {name: contains, in: query, schema: {type: string}, description: Text in the body}
        - &ofTopic {name: topic, in: query, schema: {type: string}, description: A pattern}
        - &syntax {name: syntax, in: query, schema: {type: string, enum: [mq, was]}}
        - {name: route, in: query, schema: {type: string}, description: A mapping or a route}
        - {name: queue, in: query, schema: {type: string}, description: A local queue of the bus}
        - {name: outcome, in: query, schema: {type: string, enum: [queued, delivered, dead_lettered, dropped]}}
        - &since {name: since, in: query, schema: {type: string}, description: "10m (ago), or RFC 3339"}
        - &until {name: until, in: query, schema: {type: string}}
        - &cursor {name: cursor, in: query, schema: {type: string}, description: The last page's `next`}
        - &pageSize {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
      responses:
        "200":
          description: >
            `messages`, as in a queue but with `route`, `queue`, `outcome`, `received` and `finished`; `progress`, with
            the `part` being searched and its `percent`; and `next`. A page ends after 250 ms even if it is empty, so go
            on until `next` is null
        default: *refused
  /api/routes/{route}/replay:
    parameters: [*route]
    post:
      summary: Queue again what it delivered in a period. Needs `since`
      x-role: operator
      parameters: [*since, *until, *ofTopic, *syntax, &dryRun {name: dry_run, in: query, schema: {type: boolean}}]
      responses:
        "200":
          description: >
            `route`, `count`, `bytes`, the `expired` that are left out, `dry_run`, the period's `since` and `until`, and
            whether the history is `complete` for the period that was asked for
        default: *refused
  /api/routes/{route}/purge:
    parameters: [*route]
    post:
      summary: Delete its backlog. Ask with `dry_run` first, and give that answer's `through`
      x-role: admin
      parameters: [*dryRun, {name: through, in: query, schema: {type: integer}}]
      responses:
        "200": {description: "`route`, `count` and `through`"}
        default: *refused
  /api/audit:
    get:
      summary: A page of the audit trail, newest first
      x-role: operator
      parameters: [*since, *cursor, *pageSize]
      responses:
        "200":
          description: "`entries`, each with `time`, `user`, `from`, `action`, `target`, `detail` and `refused`; `next`"
        default: *refused
  /api/session:
    get:
      summary: Who is logged in
      responses:
        "200": {description: "`user` and `role`"}
        default: *refused
    post:
      summary: Trade a password for a token, which lasts 12 hours, or until a logout or a change of the password
      security: [{user: []}]
      x-role: viewer
      responses:
        "200": {description: "`user`, `role` and `token`"}
        default: *refused
    delete:
      summary: Log out, which ends every token of this user
      responses:
        "200": {description: The tokens have ended}
        default: *refused
  /api/links/{link}/retire:
    parameters:
      - {name: link, in: path, required: true, schema: {type: string}}
    post:
      summary: Begin to retire it. The status shows `retired` when that is done
      x-role: admin
      responses: &mappings
        "200": {description: "`mappings`, with the names of those that use it"}
        default: *refused
    delete: {summary: Put it back in use, x-role: admin, responses: *mappings}
  /api/traces:
    post:
      summary: Begin a trace, which ends unless it is read every 10 s
      x-role: operator
      parameters:
        - {name: pattern, in: query, schema: {type: string, default: "#"}}
        - {name: syntax, in: query, schema: {type: string, enum: [mq, was]}}
      responses:
        "200": {description: "`trace`, its id"}
        default: *refused
  /api/traces/{trace}:
    parameters:
      - {name: trace, in: path, required: true, schema: {type: string}}
    get:
      summary: What has arrived since the last look
      x-role: operator
      responses:
        "200":
          description: >
            `missed`, and `events`, each with `time`, `link`, `topic`, `id`, `bytes`, `body_start` and `decisions`
            (`outcome`, `subject`, `detail`)
        default: *refused

  /api/dead-letters:
    get:
      summary: A page of them, oldest first
      x-role: operator
      parameters:
        - &ofRoute {name: route, in: query, schema: {type: string}, description: A mapping or a route}
        - &ofReason {name: reason, in: query, schema: {type: string}, description: "A piece of it, in any case"}
        - &ofId {name: id, in: query, schema: {type: array, items: {type: integer}}, description: Its sequence}
        - &through {name: through, in: query, schema: {type: integer}, description: Leave out later sequences}
        - {name: after, in: query, schema: {type: integer}, description: The last page's `next`}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
      responses:
        "200": {description: "`messages`, as in a queue but with `route`; and `next`, or null"}
        default: *refused
  /api/dead-letters/summary:
    get:
      summary: Count them by route and reason
      x-role: viewer
      parameters: [*ofRoute, *ofReason, *ofId, *through]
      responses:
        "200": {description: "`total`; `groups`, each with `route`, `reason` and `count`; and `through`, for just these"}
        default: *refused
  /api/dead-letters/retry:
    post:
      summary: Send some on their way again
      x-role: operator
      parameters: &which [*ofRoute, *ofReason, *ofId, *through, {name: all, in: query, schema: {type: boolean}}]
      responses:
        "200": {description: "How many are `retried` and `kept`, and `why` those are"}
        default: *refused
  /api/dead-letters/purge:
    post:
      summary: Delete some
      x-role: admin
      parameters: *which
      responses:
        "200": {description: How many are `purged`}
        default: *refused

  /api/topics/{topic}:
    parameters:
      - {name: topic, in: path, required: true, schema: {type: string, maxLength: 10240}, example: retail/order/placed}
    post:
      summary: Publish the body. Needs PUB
      parameters:
        - name: retain
          in: query
          schema: {type: boolean}
          description: Keep it for later subscriptions. An empty body clears the topic
        - &lines
          name: lines
          in: query
          schema: {type: boolean}
          description: Each line of the body is a message, up to 10,000. One that is UTF-8 is a text message
        - &property
          name: property
          in: query
          schema: {type: array, items: {type: string}}
          description: NAME=LITERAL, as in n=5 or s='x'
        - &correlation {name: correlation_id, in: query, schema: {type: string}}
        - &replyTo {name: reply_to, in: query, schema: {type: string}, description: A topic}
        - &contentType {name: content_type, in: query, schema: {type: string}}
        - &key {name: key, in: query, schema: {type: string}, description: Its key on Kafka}
        - &priority {name: priority, in: query, schema: {type: integer, minimum: 0, maximum: 9}}
        - &expiry {name: expiry, in: query, schema: {type: string}, description: How long it lives, example: 30s}
        - &persistent {name: persistent, in: query, schema: {type: boolean}, description: By default as DEFPSIST says}
      requestBody: &bytes
        content: {application/octet-stream: {schema: {type: string, format: binary}}}
      responses: &accepted
        "200":
          description: How many messages were taken
          content: {application/json: {schema: {type: object, properties: {accepted: {type: integer}}}}}
        default: *refused

  /api/queues/{queue}/messages:
    parameters:
      - &queue {name: queue, in: path, required: true, schema: {type: string, maxLength: 48}}
    post:
      summary: Put the body. Needs PUT
      parameters: [*lines, *property, *correlation, *replyTo, *contentType, *key, *priority, *expiry, *persistent]
      requestBody: *bytes
      responses: *accepted
    get:
      summary: Browse, in the order of delivery. Needs BROWSE
      parameters:
        - *correlation
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 1000}}
        - {name: after, in: query, schema: {type: integer}, description: The sequence of the last message seen}
        - {name: after_priority, in: query, schema: {type: integer}, description: The priority of that message}
      responses: &messages
        "200":
          description: Some messages, or none
          content:
            application/json:
              schema:
                type: object
                required: [messages]
                properties:
                  unit: {type: string, description: The unit of work of a get that has messages}
                  backout_threshold: {type: integer, description: "With a unit, the queue's BOTHRESH"}
                  messages: {type: array, items: {$ref: "#/components/schemas/Message"}}
        default: *refused
    delete:
      summary: Remove every message up to a sequence, whatever its priority. Needs GET
      parameters:
        - {name: through, in: query, required: true, schema: {type: integer}}
      responses:
        "200":
          description: How many were removed
          content: {application/json: {schema: {type: object, properties: {removed: {type: integer}}}}}
        default: *refused

  /api/queues/{queue}/get:
    parameters: [*queue]
    post:
      summary: Get under syncpoint. Needs GET
      parameters:
        - *correlation
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 1}}
        - {name: wait, in: query, schema: {type: string, default: 0s}, description: How long to wait for one; up to 1h}
        - name: lease
          in: query
          schema: {type: string}
          description: After this long the unit is backed out. From 1s to 24h; by default 60s, or 24h with `tie`
        - {name: tie, in: query, schema: {type: boolean}, description: Also back it out when this connection ends}
      responses: *messages

  /api/units/{unit}/commit:
    parameters:
      - &unit {name: unit, in: path, required: true, schema: {type: string}}
    post:
      summary: Remove the unit's messages
      parameters:
        - name: count
          in: query
          schema: {type: integer}
          description: Only the first so many. The rest return to the queue, with no backout counted
      responses:
        "200":
          description: How many were removed
          content: {application/json: {schema: {type: object, properties: {committed: {type: integer}}}}}
        default: *refused

  /api/units/{unit}/backout:
    parameters: [*unit]
    post:
      summary: Return the unit's messages, and count a backout for each
      responses:
        "200":
          description: How many there were
          content: {application/json: {schema: {type: object, properties: {backed_out: {type: integer}}}}}
        default: *refused

  /api/subscriptions/{name}:
    parameters:
      - &name {name: name, in: path, required: true, schema: {type: string}}
    put:
      summary: Make a durable subscription of the caller's own, unless it exists. Needs SUB on some of its topics
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [topic]
              properties:
                topic: {type: string, example: "retail/#"}
                selector: {type: string}
      responses:
        "200":
          description: Its managed queue, which the caller may get from and browse
          content: {application/json: {schema: {type: object, properties: {queue: {type: string}}}}}
        default: *refused
    delete:
      summary: Delete it, with its queue and the messages there
      responses: &done
        "200": {description: Done}
        default: *refused

  /api/mqsc:
    post:
      summary: Run an MQSC script of up to 1 MiB. Any command but DISPLAY needs the role admin
      x-role: viewer
      parameters:
        - {name: first_line, in: query, schema: {type: integer, default: 1}, description: For the report}
        - name: dumped_from
          in: query
          schema: {type: string}
          description: A DESTQMGR that means this gateway. By default the one that a dump's comments name
        - name: more
          in: query
          schema: {type: boolean, default: false}
          description: The script goes on in another request, so the notes that are judged at its end are left out
        - name: review
          in: query
          schema: {type: boolean, default: false}
          description: Runs nothing, and reports only those notes, for commands whose result had `review`
      requestBody:
        content: {text/plain: {schema: {type: string}}}
      responses:
        "200":
          description: A result for each command, also if some failed
          content:
            application/json:
              schema:
                type: object
                properties:
                  results:
                    type: array
                    items:
                      type: object
                      properties:
                        line: {type: integer}
                        outcome: {type: string, enum: [done, skipped, failed, invalid]}
                        report: {type: string}
                        review: {type: boolean, description: With `more`. The command may have notes at the script's end}
        default: *refused
    get:
      summary: A script that makes every object again
      x-role: admin
      responses:
        "200":
          description: The script
          content: {text/plain: {schema: {type: string}}}
        default: *refused

  /api/users:
    get:
      summary: List the users
      x-role: admin
      responses:
        "200":
          description: Each with its groups
          content:
            application/json:
              schema:
                type: object
                properties:
                  users:
                    type: array
                    items:
                      type: object
                      properties:
                        name: {type: string}
                        groups: &groups {type: array, items: {type: string}}
                        role: &role {type: string, enum: [none, viewer, operator, admin]}
        default: *refused

  /api/users/{name}:
    parameters: [*name]
    post:
      summary: Add a user, who must have a password
      x-role: admin
      requestBody: &user
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                password: {type: string, format: password}
                groups: *groups
                role: *role
      responses: *done
    patch:
      summary: Change a user's password, groups or role
      x-role: admin
      requestBody: *user
      responses: *done
    delete:
      summary: Remove a user, with the authority records in its own name
      x-role: admin
      responses: *done

components:
  securitySchemes:
    token: {type: http, scheme: bearer, description: "From admin.token in the data folder, or from /api/session"}
    user: {type: http, scheme: basic}
  responses:
    Refused:
      description: Why not. A request that is over a limit of HTTP itself is answered in plain text
      content:
        application/json:
          schema:
            type: object
            required: [error, fix]
            properties:
              error: {type: string}
              fix: {type: string}
              reason: {type: integer, description: MQ's reason code, example: 2035}
              reason_name: {type: string, example: MQRC_NOT_AUTHORIZED}
              accepted: {type: integer, description: How many lines were taken before the refusal}
  schemas:
    Message:
      type: object
      description: Where a text field is not UTF-8, it comes as NAME_base64 instead
      required: [sequence, time, id, persistent, priority, backout_count, properties]
      properties:
        sequence: {type: integer}
        time: {type: string, format: date-time, description: When it came to this queue}
        id: {type: string, description: Its tb_id}
        replay_of: {type: string, description: The tb_id that a replayed copy first had}
        topic: {type: string}
        key: {type: string}
        correlation_id: {type: string}
        reply_to: {type: string}
        content_type: {type: string}
        timestamp: {type: integer, description: Milliseconds since 1970}
        expires: {type: integer, description: Milliseconds since 1970}
        retain: {type: boolean}
        text: {type: boolean}
        persistent: {type: boolean}
        priority: {type: integer}
        backout_count: {type: integer}
        properties:
          type: array
          items:
            type: object
            properties:
              name: {type: string}
              value: {nullable: true, description: "Text, a number or a boolean"}
              type: {type: string, enum: [bytes, boolean, byte, short, int, long, float, double], description: Absent for text}
        body: {type: string, nullable: true, description: A JMS map or stream is shown as JSON text}
        body_base64: {type: string, format: byte}
        reason: {type: string, description: Why it is a dead letter. Only dead letters have this and what follows}
        mapping: {type: string}
        from: {type: string}
        to: {type: string}
        source: {type: string}
        target: {type: string}
