openapi: 3.0.3
info:
  title: topicbridge
  version: 0.1.0
  description: >
    The admin port of a gateway. A 200 answer to a change means that it is synced to disk. A name in a path is
    percent-encoded, except that its slashes may stay. An unknown parameter is refused. http.md has the limits.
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
      summary: Whether every link is up and subscribed
      security: []
      responses:
        "200": {description: They are}
        "503": {description: They are not}
  /api/status:
    get:
      summary: Links, routes, queues and counters
      security: &administrator [{token: []}]
      responses:
        "200":
          description: What `topicbridge status --json` prints
          content: {application/json: {schema: {type: object}}}
        default: &refused {$ref: "#/components/responses/Refused"}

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
          description: Each line of the body is a message, up to 10,000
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
      summary: Run an MQSC script of up to 1 MiB
      security: *administrator
      parameters:
        - {name: first_line, in: query, schema: {type: integer, default: 1}, description: For the report}
        - name: dumped_from
          in: query
          schema: {type: string}
          description: A DESTQMGR that means this gateway. By default the one that a dump's comments name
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
        default: *refused
    get:
      summary: A script that makes every object again
      security: *administrator
      responses:
        "200":
          description: The script
          content: {text/plain: {schema: {type: string}}}
        default: *refused

  /api/users:
    get:
      summary: List the users
      security: *administrator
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
        default: *refused

  /api/users/{name}:
    parameters: [*name]
    post:
      summary: Add a user, who must have a password
      security: *administrator
      requestBody: &user
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                password: {type: string, format: password}
                groups: *groups
      responses: *done
    patch:
      summary: Change a user's password, groups or both
      security: *administrator
      requestBody: *user
      responses: *done
    delete:
      summary: Remove a user, with the authority records in its own name
      security: *administrator
      responses: *done

components:
  securitySchemes:
    token: {type: http, scheme: bearer, description: From admin.token in the data folder. It has every authority}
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
        body: {type: string, nullable: true}
        body_base64: {type: string, format: byte}
        reason: {type: string, description: Why it is a dead letter. Only dead letters have this and what follows}
        mapping: {type: string}
        from: {type: string}
        to: {type: string}
        source: {type: string}
        target: {type: string}
