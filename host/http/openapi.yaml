openapi: 3.1.0
info:
  title: neuron-host
  version: "set when served"
  description: >-
    Calls, finds and creates neurons. The bearer token alone fixes the sender and its autonomy, and relative
    paths start at the workspace's `files/`. Every failure has the shape `Result`. MCP is served beside this
    API, at `/mcp`.
security: [{ bearer: [] }]

paths:
  /healthz:
    get:
      operationId: health
      summary: Whether the server answers
      security: []
      responses:
        "200":
          description: It does.
          content: { application/json: { schema: { type: object, required: [ok], properties: { ok: { const: true } } } } }
        default: { $ref: "#/components/responses/Failure" }
  /readyz:
    get:
      operationId: readiness
      summary: Whether a load balancer should send requests here
      description: The status is 503 while the database is unavailable, and while the server drains. It answers to any `Host`.
      security: []
      responses:
        "200":
          description: It should.
          content: { application/json: { schema: { type: object, required: [ok], properties: { ok: { const: true } } } } }
        default: { $ref: "#/components/responses/Failure" }
  /openapi.json:
    get:
      operationId: openapi
      summary: This document
      security: []
      responses:
        "200": { description: The document., content: { application/json: { schema: { type: object } } } }
        default: { $ref: "#/components/responses/Failure" }
  /metrics:
    get:
      operationId: metrics
      summary: Prometheus metrics
      responses:
        "200": { description: OpenMetrics text., content: { application/openmetrics-text: { schema: { type: string } } } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/neurons:
    get:
      operationId: listNeurons
      summary: The neurons offered to this token, as tool definitions
      parameters:
        - { name: q, in: query, description: "Words to search for; the best fit comes first.", schema: { type: string } }
        - { name: limit, in: query, description: "A higher value counts as 500.", schema: { type: integer, minimum: 0, default: 500 } }
      responses:
        "200":
          description: Those that are awake, and not always denied at this token's level. Of more than `limit`, the most used; a search finds the rest.
          content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/Tool" } } } }
        default: { $ref: "#/components/responses/Failure" }
    post:
      operationId: createNeuron
      summary: Test, sign and install a neuron, if the policy allows
      parameters:
        - $ref: "#/components/parameters/IdempotencyKey"
        - $ref: "#/components/parameters/Traceparent"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [files]
              additionalProperties: false
              properties:
                first_call:
                  description: The input of the neuron's first call. The approval of the install then covers the paths and hosts that it names.
                  type: object
                files:
                  description: >-
                    By name: `manifest.yaml`; `body.py`, `body.js`, `body.ts` or `body.wasm`; `birth.yaml` or `test_birth.py`; any of
                    `fixtures/NAME` and `README.md`. A crate is refused.
                  type: object
                  additionalProperties:
                    oneOf:
                      - type: string
                      - { type: object, required: [base64], properties: { base64: { type: string, contentEncoding: base64 } } }
      responses:
        "200": { $ref: "#/components/responses/Success" }
        "202": { $ref: "#/components/responses/ApprovalRequired" }
        default: { $ref: "#/components/responses/Failure" }
  /v1/neurons/{name}:
    get:
      operationId: describeNeuron
      summary: The state and manifest of a neuron that this token can call
      parameters: [{ $ref: "#/components/parameters/Name" }]
      responses:
        "200": { description: The neuron., content: { application/json: { schema: { $ref: "#/components/schemas/Neuron" } } } }
        default: { $ref: "#/components/responses/Failure" }
  /v1/neurons/{name}/invoke:
    post:
      operationId: invoke
      summary: Call a neuron
      description: A client that disconnects cancels the call, unless it sent an idempotency key.
      parameters:
        - $ref: "#/components/parameters/Name"
        - $ref: "#/components/parameters/IdempotencyKey"
        - $ref: "#/components/parameters/Traceparent"
        - { name: dry_run, in: query, description: "Lists the writes and commits none. Requests are still sent.", schema: { type: boolean, default: false } }
        - { name: trace, in: query, description: "Groups calls. It wins over `traceparent`.", schema: { type: string } }
        - { name: goal, in: query, description: "As in `Notes`.", schema: { type: string } }
        - { name: gap_pre, in: query, description: "As in `Notes`.", schema: { type: number } }
        - { name: gap_post, in: query, description: "As in `Notes`.", schema: { type: number } }
        - { name: cost_eur, in: query, description: "As in `Notes`.", schema: { type: number, minimum: 0 } }
      requestBody:
        description: The neuron's input. An empty body is `{}`.
        content: { application/json: { schema: { type: object } } }
      responses:
        "200": { $ref: "#/components/responses/Success" }
        "202": { $ref: "#/components/responses/ApprovalRequired" }
        default: { $ref: "#/components/responses/Failure" }
  /v1/exec:
    post:
      operationId: exec
      summary: Run a script once
      description: The value is `{stdout, stderr, result}`. After a failure, what the script printed is in `logs`.
      parameters:
        - $ref: "#/components/parameters/IdempotencyKey"
        - $ref: "#/components/parameters/Traceparent"
        - { name: dry_run, in: query, description: "Lists the writes and commits none. Requests are still sent.", schema: { type: boolean, default: false } }
        - { name: trace, in: query, description: "Groups calls. It wins over `traceparent`.", schema: { type: string } }
        - { name: goal, in: query, description: "As in `Notes`.", schema: { type: string } }
        - { name: gap_pre, in: query, description: "As in `Notes`.", schema: { type: number } }
        - { name: gap_post, in: query, description: "As in `Notes`.", schema: { type: number } }
        - { name: cost_eur, in: query, description: "As in `Notes`.", schema: { type: number, minimum: 0 } }
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [code]
              additionalProperties: false
              properties:
                code: { type: string, description: "The source. It starts in the workspace's `files/`." }
                language: { type: string, enum: [python, js, ts], default: python }
                args: { type: array, items: { type: string } }
                stdin: { type: string }
                keep: { type: boolean, default: false, description: "Shares variables with this sender's other scripts that have `keep`." }
                restart: { type: boolean, default: false, description: Forgets the kept variables first. }
                capabilities: { type: array, items: { type: string }, description: "As in a manifest, or `tool:NAME`. The policy judges them." }
                quotas: { type: object, additionalProperties: { type: number }, description: "As in a manifest. More memory, output or writes than the default is asked about." }
                modules: { type: object, additionalProperties: { type: string }, description: "Sources that it may import, by paths such as `util.py`." }
      responses:
        "200": { $ref: "#/components/responses/Success" }
        "202": { $ref: "#/components/responses/ApprovalRequired" }
        default: { $ref: "#/components/responses/Failure" }

  /v1/proposals:
    get:
      operationId: listProposals
      summary: This sender's pending proposals, oldest first
      responses:
        "200":
          description: The proposals.
          content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/Proposal" } } } }
        default: { $ref: "#/components/responses/Failure" }
  /v1/proposals/{id}:
    get:
      operationId: getProposal
      summary: What became of one of this sender's proposals
      parameters:
        - $ref: "#/components/parameters/Id"
        - { name: wait_s, in: query, description: How long to wait for the end., schema: { type: integer, minimum: 0, maximum: 120, default: 0 } }
      responses:
        "200": { $ref: "#/components/responses/Progress" }
        default: { $ref: "#/components/responses/Failure" }
  /v1/proposals/{id}/review:
    get:
      operationId: reviewProposal
      summary: A pending proposal with its input and diff
      security: [{ bearer: [approver] }]
      parameters:
        - $ref: "#/components/parameters/Id"
        - { name: whole, in: query, description: "Mask nothing, and widen the limits on diffs.", schema: { type: boolean, default: false } }
      responses:
        "200": { description: The review., content: { application/json: { schema: { $ref: "#/components/schemas/Review" } } } }
        default: { $ref: "#/components/responses/Failure" }
  /v1/proposals/{id}/answer:
    post:
      operationId: answerProposal
      summary: Decide a proposal; a yes continues its call
      description: Any status but 200 means that this request decided nothing.
      security: [{ bearer: [approver] }]
      parameters: [{ $ref: "#/components/parameters/Id" }]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [answer]
              additionalProperties: false
              properties:
                answer: { enum: [once, batch, always, session_read_neuron, session_change_neuron, session_read_all, session_change_all, lasting_read_neuron, lasting_change_neuron, lasting_read_all, lasting_change_all, reject, never] }
                version: { type: string, description: "That of the review that was shown. If it has changed, the status is 409." }
                unseen: { type: boolean, description: "Needed for a yes to a review whose `hidden` is not empty." }
      responses:
        "200": { $ref: "#/components/responses/Progress" }
        default: { $ref: "#/components/responses/Failure" }

  /v1/marks:
    get:
      operationId: listMarks
      summary: This sender's sessions and stores that hold private data, for its approver
      security: [{ bearer: [approver] }]
      responses:
        "200":
          description: Each holder, with where its data came from.
          content:
            application/json:
              schema:
                type: array
                items:
                  type: object
                  required: [kind, sender, name, sources]
                  properties:
                    kind: { enum: [session, kv, failures] }
                    sender: { type: string }
                    name: { type: string }
                    sources: { type: array, items: { type: object, required: [effect], properties: { effect: { type: string } } } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/marks/forget:
    post:
      operationId: forgetMarks
      summary: Say, as this sender's approver, that its conversation is over
      security: [{ bearer: [approver] }]
      description: With `stored`, its kv and stored failures no longer count as private either.
      requestBody:
        content:
          application/json:
            schema: { type: object, additionalProperties: false, properties: { stored: { type: boolean, default: false } } }
      responses:
        "200":
          description: Whether anything was marked.
          content: { application/json: { schema: { type: object, required: [ended], properties: { ended: { type: boolean } } } } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/invocations/{id}:
    get:
      operationId: getInvocation
      summary: The journal row of one of this sender's calls
      parameters: [{ $ref: "#/components/parameters/Id" }]
      responses:
        "200": { $ref: "#/components/responses/Invocation" }
        default: { $ref: "#/components/responses/Failure" }
  /v1/invocations/{id}/undo:
    post:
      operationId: undo
      summary: Restore what one of this sender's calls changed
      description: The policy judges an agent's undo as a write of those paths, and may ask a person.
      parameters: [{ $ref: "#/components/parameters/Id" }]
      responses:
        "200":
          description: The paths that were restored.
          content:
            application/json:
              schema: { type: object, required: [restored], properties: { restored: { $ref: "#/components/schemas/Strings" } } }
        "202": { $ref: "#/components/responses/ApprovalRequired" }
        default: { $ref: "#/components/responses/Failure" }
  /v1/invocations/{id}/annotate:
    post:
      operationId: annotate
      summary: Attach a goal, gaps or a cost to one of this sender's calls
      parameters: [{ $ref: "#/components/parameters/Id" }]
      requestBody: { required: true, content: { application/json: { schema: { $ref: "#/components/schemas/Notes" } } } }
      responses:
        "200": { $ref: "#/components/responses/Invocation" }
        default: { $ref: "#/components/responses/Failure" }
  /v1/traces/{id}:
    get:
      operationId: getTrace
      summary: This sender's calls in a trace, nested ones included
      parameters: [{ $ref: "#/components/parameters/Id" }]
      responses:
        "200":
          description: The journal rows.
          content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/Invocation" } } } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/budget:
    get:
      operationId: getBudget
      summary: Spending against the caps in force
      responses:
        "200": { $ref: "#/components/responses/Budget" }
        default: { $ref: "#/components/responses/Failure" }
  /v1/tier:
    get:
      operationId: getTier
      summary: The model tier for a purpose, given what is spent
      parameters: [{ name: purpose, in: query, required: true, schema: { $ref: "#/components/schemas/Purpose" } }]
      responses:
        "200":
          description: The tier.
          content:
            application/json:
              schema:
                type: object
                required: [purpose, tier]
                properties: { purpose: { $ref: "#/components/schemas/Purpose" }, tier: { enum: [local-fast, frontier] } }
        default: { $ref: "#/components/responses/Failure" }
  /v1/costs:
    post:
      operationId: reportCost
      summary: Count money that the runtime has spent
      description: Denied if the policy turns off the sender's `reports_costs`.
      parameters: [{ $ref: "#/components/parameters/IdempotencyKey" }]
      requestBody:
        required: true
        content:
          application/json:
            schema: { type: object, required: [cost_eur], additionalProperties: false, properties: { cost_eur: { type: number, minimum: 0 } } }
      responses:
        "200":
          description: A `Result` whose value is the `Budget`.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Result", required: [value], properties: { value: { $ref: "#/components/schemas/Budget" } } }
        default: { $ref: "#/components/responses/Failure" }

  /policy/decide:
    post:
      operationId: decide
      summary: Judge a call of one of the runtime's other tools
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [tool]
              properties:
                tool: { type: string }
                args: { type: [object, "null"] }
                provenance: { enum: [trusted, untrusted, null] }
                session_ref: { type: [string, "null"] }
      responses:
        "200":
          description: Always. Any failure is a `deny` with `enforced` and `fail_closed` true.
          content: { application/json: { schema: { $ref: "#/components/schemas/Decision" } } }
  /workstation/tool-event:
    post:
      operationId: recordToolEvent
      summary: Note in the audit log what another tool did
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                phase: { type: [string, "null"] }
                tool: { type: [string, "null"] }
                session_ref: { type: [string, "null"] }
                decision: { description: What the runtime was told. }
                error: { description: Only its presence is kept. }
      responses:
        "202":
          description: Accepted.
          content: { application/json: { schema: { type: object, required: [accepted], properties: { accepted: { const: true } } } } }
        default: { $ref: "#/components/responses/Failure" }

components:
  securitySchemes:
    bearer: { type: http, scheme: bearer, description: From `neuron token create`. Its role is `agent` or `approver`. }

  parameters:
    Name: { name: name, in: path, required: true, schema: { type: string } }
    Id: { name: id, in: path, required: true, schema: { type: string } }
    Traceparent: { name: traceparent, in: header, description: W3C trace context. Its trace id becomes the call's., schema: { type: string } }
    IdempotencyKey:
      name: Idempotency-Key
      in: header
      description: "For a day, the same request under this key gets its first reply, with `Idempotent-Replayed: true`."
      schema: { type: string, minLength: 1, maxLength: 255 }

  responses:
    Success:
      description: It succeeded.
      content: { application/json: { schema: { $ref: "#/components/schemas/Result", required: [value] } } }
    ApprovalRequired:
      description: A person must decide first.
      content: { application/json: { schema: { $ref: "#/components/schemas/Result", required: [proposal] } } }
    Failure:
      description: >-
        400 invalid; 401 no valid token; 403 denied; 404 `not_found`; 405 wrong method; 408 too slow; 409 `conflict`;
        413 too large; 415 compressed; 422 the neuron failed or exhausted a quota; 429 `rate`; 500 `host`;
        503 `overloaded`, `unavailable` or `cancelled`.
      content: { application/json: { schema: { $ref: "#/components/schemas/Result", required: [error] } } }
    Progress:
      description: The proposal, and the result of its call once that was approved and has ended.
      content:
        application/json:
          schema:
            type: object
            required: [proposal, outcome]
            properties:
              proposal: { $ref: "#/components/schemas/Proposal" }
              outcome: { oneOf: [{ $ref: "#/components/schemas/Result" }, { type: "null" }] }
    Invocation:
      description: The journal row.
      content: { application/json: { schema: { $ref: "#/components/schemas/Invocation" } } }
    Budget:
      description: The budget.
      content: { application/json: { schema: { $ref: "#/components/schemas/Budget" } } }

  schemas:
    Strings: { type: array, items: { type: string } }
    Outcome: { enum: [success, error, invalid, denied, approval_required, timeout, quota_exceeded] }
    Purpose: { enum: [classify, gate, compress, reason, respond, summarize-rich, critic, neuron-synthesis] }
    Result:
      type: object
      required: [ok, outcome, logs, usage]
      properties:
        ok: { type: boolean }
        outcome: { $ref: "#/components/schemas/Outcome" }
        value: { description: What the neuron returned. }
        error: { $ref: "#/components/schemas/Error" }
        proposal: { $ref: "#/components/schemas/Proposal", properties: { hint: { type: string } } }
        changes: { $ref: "#/components/schemas/Changes" }
        invocation_id: { type: string }
        trace_id: { type: string }
        logs:
          type: array
          items:
            type: object
            required: [level, message]
            properties: { level: { enum: [info, warning, error, stdout, stderr] }, message: { type: string }, neuron: { type: string } }
        usage:
          type: object
          required: [fuel, cpu_ms, wall_ms, peak_memory_bytes]
          properties:
            fuel: { type: integer }
            cpu_ms: { type: number }
            wall_ms: { type: number }
            peak_memory_bytes: { type: integer }
            output_bytes: { type: integer }
            written_bytes: { type: integer }
        warnings: { $ref: "#/components/schemas/Strings" }
    Error:
      type: object
      required: [class, message, hint]
      properties:
        class:
          enum: [neuron, trap, stack, output_schema, birth_test, conflict, overloaded, unavailable, cancelled, host, input_schema,
                 manifest, not_found, usage, signature, state, capability, forbidden, undeclared_synapse, policy, budget,
                 approval, wall_time, cpu_time, fuel, memory, output, write, rate, depth, handles]
        message: { type: string }
        hint: { type: string, description: "The smallest repair, or empty." }
    Changes:
      description: Staged writes. For an agent, sizes and diffs are null.
      type: object
      required: [changes, omitted]
      properties:
        summary: { type: object, required: [root, groups], description: Counts of all changes by kind and folder. }
        omitted: { type: integer }
        omitted_writes: { type: integer }
        changes:
          type: array
          items:
            type: object
            required: [action, path]
            properties:
              action: { enum: [create, modify, append, move, remove, mkdir, link, attributes] }
              path: { type: string }
              from: { type: [string, "null"] }
              old_size: { type: [integer, "null"] }
              new_size: { type: [integer, "null"] }
              diff: { type: [string, "null"] }
              lines: { type: object, required: [added, removed] }
              gap: { enum: [cut, too_large, unreadable, binary, old_content, encoding] }
              executable: { type: boolean }
              images: { type: object, required: [before, after] }
              old_mode: { type: integer }
              new_mode: { type: integer }
              modified: { type: string, format: date-time }
              accessed: { type: string, format: date-time }
              link_target: { type: string }
              warning: { type: string }
    Proposal:
      type: object
      required: [id, kind, status, sender, neuron, summary, effects, expires_at]
      properties:
        id: { type: string }
        kind: { enum: [run, commit, install, undo, use] }
        status: { enum: [pending, approved, rejected, superseded, expired] }
        sender: { type: string }
        trace: { type: [string, "null"] }
        neuron: { type: string }
        digests: { $ref: "#/components/schemas/Strings" }
        autonomy: { enum: [read_only, supervised, full, null] }
        summary: { type: string }
        effects: { $ref: "#/components/schemas/Strings" }
        effects_omitted: { type: integer, description: An agent is told the first 20 effects. }
        reversibility: { enum: [reversible, reversible_with_cost, irreversible] }
        risk: { enum: [low, medium, high] }
        requests_sent: { $ref: "#/components/schemas/Strings" }
        first_call: { $ref: "#/components/schemas/Strings" }
        node: { type: string, description: "With a PostgreSQL store: the node that has its files or its waiting code. A yes is sent there." }
        created_at: { type: string, format: date-time }
        expires_at: { type: string, format: date-time }
    Review:
      $ref: "#/components/schemas/Proposal"
      required: [version, whole, has_more, hidden, offers, display, input, preview]
      properties:
        version: { type: string }
        whole: { type: boolean }
        has_more: { type: boolean, description: Whether the whole review shows more. }
        hidden: { $ref: "#/components/schemas/Strings" }
        offers: { type: array, items: { type: object, required: [answer, label, detail, is_primary] } }
        display: { type: object, required: [title, stakes, summary, sections], description: The review in the instance's language. }
        input: { description: "The call's input, with its secrets masked unless the review is whole." }
        preview:
          description: The changes of a commit, the sources of an install or a script, or null for a neuron's run.
          anyOf:
            - $ref: "#/components/schemas/Changes"
            - { type: object, required: [sources] }
            - { type: object, required: [called_by] }
            - type: "null"
    Tool:
      type: object
      required: [name, description, input_schema, output_schema, read_only, destructive, open_world]
      properties:
        name: { type: string }
        description: { type: string }
        input_schema: { type: object }
        output_schema: { type: [object, boolean] }
        read_only: { type: boolean }
        destructive: { type: boolean }
        open_world: { type: boolean }
    Neuron:
      type: object
      required: [name, state, callable, signature_ok, manifest]
      properties:
        name: { type: string }
        version: { type: [string, "null"] }
        purpose: { type: string }
        state: { type: string }
        reason: { type: string }
        callable: { type: boolean }
        signature_ok: { type: boolean }
        digest: { type: [string, "null"] }
        calls: { type: integer, description: This sender's own. }
        successes: { type: integer, description: This sender's own. }
        manifest: { type: [object, "null"], description: "With its schemas, capabilities and quotas." }
    Invocation:
      type: object
      required: [neuron, invocation_id, trace_id, sender, started_at, outcome]
      properties:
        neuron: { type: string }
        invocation_id: { type: string }
        trace_id: { type: string }
        parent_id: { type: [string, "null"] }
        sender: { type: string }
        started_at: { type: string, format: date-time }
        duration_ms: { type: number }
        outcome: { $ref: "#/components/schemas/Outcome" }
        error_class: { type: [string, "null"] }
        gap_pre: { type: [number, "null"] }
        gap_post: { type: [number, "null"] }
        cost_cents: { type: number }
        touched: { $ref: "#/components/schemas/Strings" }
    Notes:
      type: object
      additionalProperties: false
      properties:
        goal: { type: string, description: What the call is for. The journal keeps a keyed hash of it. }
        gap_pre: { type: number, description: The distance from the goal before the call. }
        gap_post: { type: number, description: The distance after it. }
        cost_eur: { type: number, minimum: 0, description: "What the call cost. It counts against the budget unless the policy turns off the sender's `reports_costs`." }
    Budget:
      type: object
      required: [spent_today_eur, soft_cap_eur, hard_cap_eur, soft_hit, hard_hit]
      properties:
        spent_today_eur: { type: number }
        soft_cap_eur: { type: number }
        hard_cap_eur: { type: number }
        soft_hit: { type: boolean }
        hard_hit: { type: boolean }
        rolling_hour_eur: { type: number }
        per_hour_cap_eur: { type: number }
        hourly_hit: { type: boolean }
        override_active: { type: boolean }
        override_expires_at: { type: [string, "null"], format: date-time }
    Decision:
      type: object
      required: [effect, reason, matched_rule, mode, enforced, fail_closed]
      properties:
        effect: { enum: [allow, ask, deny] }
        reason: { type: string }
        matched_rule: { type: [string, "null"] }
        mode: { enum: ["off", dry_run, enforce] }
        enforced: { type: boolean }
        fail_closed: { type: boolean }
        via: { type: string }
