openapi: 3.0.3
info:
  title: Outgate's control API
  version: "1"
  description: >
    HTTP/1.1 on the Unix socket of `outgate serve --control PATH`. Each `run` and `attach` serves it too, for its one
    session and without the routes that create or attach one. A request that is refused changes nothing. A change
    has reached the session's open connections by the time it is answered. Readers should ignore members that they do
    not know.
paths:
  /v1/sessions:
    post:
      summary: Create a session. Past the daemon's `--max-memory`, or its most sessions, the answer is 429
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Order"}}}
      responses: {"201": {$ref: "#/components/responses/Session"}, 4XX: {$ref: "#/components/responses/Error"}}
    get:
      summary: List the sessions
      responses: {"200": {$ref: "#/components/responses/List"}, 4XX: {$ref: "#/components/responses/Error"}}
  /v1/sessions/{name}:
    parameters: [{$ref: "#/components/parameters/Name"}]
    get:
      summary: Show a session
      responses: &session
        "200": {$ref: "#/components/responses/Session"}
        4XX: {$ref: "#/components/responses/Error"}
        "503": {$ref: "#/components/responses/Error"}
    delete:
      summary: End it at once, and close its log
      responses: &state {"200": {$ref: "#/components/responses/State"}, 4XX: {$ref: "#/components/responses/Error"}}
  /v1/sessions/{name}/attach:
    parameters: [{$ref: "#/components/parameters/Name"}]
    post:
      summary: Fence a sandbox. A session has one at most, and ends with it
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              oneOf: [{required: [pid]}, {required: [netns]}]
              properties:
                pid: {type: integer, minimum: 1, description: As the daemon sees it}
                netns: {type: string, description: An absolute path}
                guest: {type: string, description: An interface behind which the sandbox is}
      responses: *state
  /v1/sessions/{name}/policy:
    parameters: [{$ref: "#/components/parameters/Name"}]
    put:
      summary: Replace its policy
      description: >
        What the new policy refuses is closed, and the rest goes on. Placeholders, secrets and used budgets stay. A new
        credential is refused until it has a secret.
      requestBody:
        required: true
        content:
          application/yaml: {schema: {type: string}}
          application/json:
            schema:
              type: object
              description: The policy itself; or `policy`, with `secrets` and `lockfiles` as in an Order, to change all in one step
      responses: *session
  /v1/sessions/{name}/secrets/{credential}:
    parameters:
      - $ref: "#/components/parameters/Name"
      - {name: credential, in: path, required: true, schema: {type: string}}
    put:
      summary: Rotate a secret. The placeholder stays, and what has left with the old one goes on
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/Secret"}}
          text/plain: {schema: {type: string}}
      responses: *session
    delete:
      summary: Revoke it, and close whatever is using it
      responses: *session
  /v1/sessions/{name}/keepers/{credential}:
    parameters:
      - $ref: "#/components/parameters/Name"
      - {name: credential, in: path, required: true, schema: {type: string}}
    post:
      summary: How the command line connects the process that renews a secret. It answers with a descriptor, not in HTTP. Not for other callers
      responses: *session
  /v1/sessions/{name}/suspend:
    parameters: [{$ref: "#/components/parameters/Name"}]
    post: {summary: "Close its connections, and refuse everything", responses: *session}
  /v1/sessions/{name}/resume:
    parameters: [{$ref: "#/components/parameters/Name"}]
    post: {summary: "Lift a suspension; `limits.denials` counts afresh", responses: *session}
  /v1/sessions/{name}/events:
    parameters: [{$ref: "#/components/parameters/Name"}]
    get:
      summary: Its records from now on, as the log has them, until it ends
      responses:
        "200":
          description: >
            One record on each line. A reader that falls 2 MiB behind gets a last line with the type `dropped`. A
            session has 16 readers at most.
          content: {application/x-ndjson: {schema: {type: string}}}
        4XX: {$ref: "#/components/responses/Error"}
  /v1/sessions/{name}/rules:
    parameters: [{$ref: "#/components/parameters/Name"}]
    post:
      summary: Add rules in the short form to its policy. Its secrets stay
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                allow: &rules {oneOf: [{type: string}, {type: array, items: {type: string}}]}
                deny: *rules
                registries: {type: object, description: What the command line adds for `packages`. Not for other callers}
      responses: *session
  /v1/sessions/{name}/activity:
    parameters: [{$ref: "#/components/parameters/Name"}]
    get:
      summary: Its bytes by host, and its latest refusals
      responses:
        "200": {$ref: "#/components/responses/Activity"}
        4XX: {$ref: "#/components/responses/Error"}
  /v1/approvals:
    get:
      summary: The requests that are held. Those that one answer for the session would settle are listed as one
      responses:
        "200": {$ref: "#/components/responses/Approvals"}
        4XX: {$ref: "#/components/responses/Error"}
  /v1/approvals/{id}:
    parameters: [{name: id, in: path, required: true, schema: {type: string}}]
    post:
      summary: Answer one
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Answer"}}}
      responses:
        "200":
          description: The answer, with `id` and `session`
          content: {application/json: {schema: {$ref: "#/components/schemas/Answer"}}}
        4XX: {$ref: "#/components/responses/Error"}
components:
  parameters:
    Name: {name: name, in: path, required: true, schema: {type: string}}
  responses:
    Session:
      description: The session, with what its sandbox needs
      content: {application/json: {schema: {$ref: "#/components/schemas/Session"}}}
    State:
      description: The session
      content: {application/json: {schema: {$ref: "#/components/schemas/State"}}}
    List:
      description: The sessions, by name
      content:
        application/json:
          schema:
            type: object
            required: [sessions]
            properties: {sessions: {type: array, items: {$ref: "#/components/schemas/State"}}}
    Activity:
      description: The first 256 hosts, and then `(others)`; and the last 50 different refusals, oldest first
      content:
        application/json:
          schema:
            type: object
            required: [hosts, refusals]
            properties:
              hosts: {type: array, items: {type: object, required: [host, sent, received]}}
              refusals: {type: array, items: {type: object, required: [id, subject, reason, detail, remedy, rule]}}
    Approvals:
      description: Oldest first
      content:
        application/json:
          schema:
            type: object
            required: [approvals]
            properties:
              approvals:
                type: array
                items:
                  type: object
                  required: [id, session, method, url, account, operation, body_bytes, rule]
                  properties:
                    rule: {type: string, description: "The narrowest that would allow it: a short form or a YAML map. May be empty"}
                    receiver: {type: string, description: "As in its record. May be empty"}
                    body_start: {type: string, description: "2 KiB at most, with escapes for all but visible ASCII"}
                    headers: {type: string, description: "Those that an answer for once binds, less the commonest. Escaped likewise"}
                    held_by: {type: string, description: "The ask rule's place, or `unlisted: ask`"}
                    waiting: {type: integer, description: How many clients wait for it}
                    seconds_left: {type: integer}
    Error:
      description: Why it was refused
      content:
        application/json:
          schema:
            type: object
            required: [reason, error]
            properties:
              error: {type: string, description: "The cause, in words"}
              reason:
                type: string
                enum: [invalid, malformed_request, limit_exceeded, peer_not_allowed, no_such_route, no_such_session,
                       no_such_credential, no_such_approval, name_in_use, already_attached, cannot_attach, audit_unavailable, no_answer]
  schemas:
    Answer:
      type: object
      required: [verdict]
      properties:
        verdict: {type: string, enum: [allow, deny]}
        for: {type: string, enum: [once, session], default: once}
    Secret:
      oneOf:
        - type: string
        - type: object
          properties:
            value: {type: string}
            variable: {type: string, description: Which of a provider's variables gets the placeholder}
            AccessKeyId: {type: string}
            SecretAccessKey: {type: string}
            SessionToken: {type: string}
    Order:
      type: object
      additionalProperties: false
      properties:
        name: {type: string, pattern: "^[A-Za-z0-9][A-Za-z0-9._~-]{0,63}$", description: "Default: generated"}
        policy:
          oneOf: [{type: object}, {type: string}]
          description: >
            As an object or YAML text. The daemon reads nothing on its behalf, so it has no `from`, `refresh` or
            `client_secret`, and names the `registry` of npm, apt and conda. Without one, everything is denied.
        secrets:
          type: object
          additionalProperties: {$ref: "#/components/schemas/Secret"}
          description: For each credential, and each introspection verifier
        lockfiles: {type: object, additionalProperties: {type: string}, description: The text of each `lockfile`}
        resolved: {type: object, description: What the command line sends in place of `policy`. Not for other callers}
        labels: {type: object, additionalProperties: {type: string}, description: "For its records; 4 KiB in all"}
        audit: {type: string, description: An absolute path. Sessions may share one}
        command: {type: string, description: "The program's name, for the `start` record"}
        folder: {type: string, description: "Where it runs, for the `start` record"}
        ttl: {oneOf: [{type: string}, {type: number}], description: "Such as 2h, or seconds"}
        listen: {type: string, description: "An explicit proxy at ADDRESS:PORT, where port 0 is any; or at an absolute path"}
        ca:
          type: object
          required: [cert, key]
          properties: {cert: {type: string}, key: {type: string}}
          description: In PEM. A daemon with `--state` refuses it, since the key would not outlive that daemon
    State:
      type: object
      required: [name, state, attached, labels, policy_sha256, audit, counters, upload, received]
      properties:
        name: {type: string}
        state: {type: string, enum: [active, suspended, ended]}
        attached: {type: boolean}
        pid: {type: integer, description: Of the process that serves it}
        labels: {type: object, additionalProperties: {type: string}}
        policy_sha256: {type: string}
        audit: {type: string}
        audit_key: {type: string, description: "The file of the daemon's `--audit-key`, which a sandbox must not be able to read"}
        counters:
          type: object
          required: [allowed, denied, lost_records]
          additionalProperties: {type: integer}
        upload:
          type: object
          required: [bytes]
          properties: {bytes: {type: integer, description: As `limits.upload` counts}}
        policy_file: {type: string, description: "In the list of a `run` or `attach`: its first policy file"}
        received: {type: integer, description: "Bytes, in crossings that have ended"}
        forward: {type: array, items: {type: integer}, description: The sandbox's ports that its policy forwards}
    Session:
      allOf:
        - $ref: "#/components/schemas/State"
        - type: object
          required: [env, ca_pem, proxy]
          properties:
            env: {type: object, additionalProperties: {type: string}, description: Placeholders and other variables for the sandbox}
            ca_pem: {type: string}
            placeholders: {type: object, additionalProperties: {type: string}, description: "Those of its logins, by credential"}
            dropped: {type: array, items: {type: string}, description: "After a change of policy: what the old one had and the new one lacks"}
            proxy: {type: string, description: "The explicit proxy's URL; over TCP, with its password"}
