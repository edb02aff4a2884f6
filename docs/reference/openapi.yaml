# Written by `python -m nova_green.api.openapi`. Do not edit it.
openapi: 3.1.0
info: {title: nova-green API, version: '1.0', description: 'Hosts, sites, jobs and pools of an OpenStack cloud that runs nova-green.
    `x-policy-rule` names the oslo.policy rule of each operation. In a request, an integer must be written without a decimal
    point. A text of the format `printable` has only printable characters, a `line` also has none above U+FFFF, and a `name`
    is a line that is not empty and has no space at either end.'}
security:
- keystone: []
paths:
  /:
    get:
      operationId: list_versions
      summary: List the versions of the API.
      security: []
      parameters:
      - {$ref: '#/components/parameters/GlobalRequestId'}
      responses:
        '200':
          description: OK
          headers:
            X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
          content:
            application/json:
              schema:
                type: object
                properties:
                  versions:
                    type: array
                    items: {$ref: '#/components/schemas/Version'}
                required: [versions]
        '500': {$ref: '#/components/responses/internal_error'}
  /v1/:
    get:
      operationId: show_version
      summary: Show this version of the API.
      security: []
      parameters:
      - {$ref: '#/components/parameters/GlobalRequestId'}
      responses:
        '200':
          description: OK
          headers:
            X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
          content:
            application/json:
              schema:
                type: object
                properties:
                  version: {$ref: '#/components/schemas/Version'}
                required: [version]
        '500': {$ref: '#/components/responses/internal_error'}
  /v1/actions:
    get:
      operationId: list_actions
      summary: List what was done or advised, newest first.
      x-policy-rule: green:actions:read
      parameters:
      - name: host
        in: query
        description: List only what concerns this host.
        schema: {type: string, maxLength: 255}
      - name: server
        in: query
        description: List only what concerns this server.
        schema: {type: string, format: uuid}
      - name: marker
        in: query
        description: The `next_marker` of the page before.
        schema: {type: string}
      - name: limit
        in: query
        description: The size of a page, at most 1000.
        schema: {type: integer, minimum: 1}
      - {$ref: '#/components/parameters/GlobalRequestId'}
      responses:
        '200':
          description: OK
          headers:
            X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
          content:
            application/json:
              schema:
                type: object
                properties:
                  actions:
                    type: array
                    items: {$ref: '#/components/schemas/NumberedAction'}
                  next_marker:
                    type: [string, 'null']
                    description: The `marker` of the next page. It is null on the last page.
                required: [actions, next_marker]
        '400': {$ref: '#/components/responses/bad_request'}
        '401': {$ref: '#/components/responses/unauthorized'}
        '403': {$ref: '#/components/responses/forbidden'}
        '500': {$ref: '#/components/responses/internal_error'}
        '503': {$ref: '#/components/responses/database_unavailable_or_keystone_unavailable'}
  /v1/blockers:
    get:
      operationId: list_blockers
      summary: List the servers that cannot be moved, by the host that they keep awake.
      x-policy-rule: green:plan:read
      parameters:
      - {$ref: '#/components/parameters/GlobalRequestId'}
      responses:
        '200':
          description: OK
          headers:
            X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
          content:
            application/json:
              schema:
                type: object
                properties:
                  time:
                    type: [string, 'null']
                    format: date-time
                    description: When the servers were looked at. Null if that has not happened.
                  blocked_hosts: {type: integer, description: 'How many hosts are kept awake, including any that are not listed.'}
                  hosts:
                    type: array
                    items:
                      type: object
                      properties:
                        host: {type: string}
                        kwh_per_year:
                          type: [number, 'null']
                          description: What the host would save if it slept for a year. Null if its curve is unknown.
                        count: {type: integer, description: How many of its servers cannot be moved.}
                        servers:
                          type: array
                          items:
                            type: object
                            properties:
                              server: {type: string}
                              reason: {type: string}
                            required: [server, reason]
                          description: The oldest of them.
                        other_reasons:
                          type: array
                          items: {type: string}
                          description: What would keep the host awake even if it were empty.
                      required: [host, kwh_per_year, count, servers, other_reasons]
                    description: The largest saving comes first.
                  controller: {$ref: '#/components/schemas/Controller'}
                required: [time, blocked_hosts, hosts, controller]
        '401': {$ref: '#/components/responses/unauthorized'}
        '403': {$ref: '#/components/responses/forbidden'}
        '500': {$ref: '#/components/responses/internal_error'}
        '503': {$ref: '#/components/responses/database_unavailable_or_keystone_unavailable'}
  /v1/bookings:
    get:
      operationId: list_bookings
      summary: List the bookings that have not ended, in the order of their next start.
      x-policy-rule: green:bookings:read
      parameters:
      - {$ref: '#/components/parameters/GlobalRequestId'}
      responses:
        '200':
          description: OK
          headers:
            X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
          content:
            application/json:
              schema:
                type: object
                properties:
                  bookings:
                    type: array
                    items: {$ref: '#/components/schemas/Booking'}
                  controller: {$ref: '#/components/schemas/Controller'}
                required: [bookings, controller]
        '401': {$ref: '#/components/responses/unauthorized'}
        '403': {$ref: '#/components/responses/forbidden'}
        '500': {$ref: '#/components/responses/internal_error'}
        '503': {$ref: '#/components/responses/database_unavailable_or_keystone_unavailable'}
    post:
      operationId: create_booking
      summary: Book capacity for a number of servers. Give either `start` or `weekly`.
      x-policy-rule: green:bookings:create
      parameters:
      - {$ref: '#/components/parameters/GlobalRequestId'}
      requestBody:
        required: true
        description: At most 64 KiB.
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                flavor: {type: string, maxLength: 255, format: name, description: '1 to 255 printable characters, with no
                    space at either end'}
                count: {type: integer, minimum: 1, maximum: 10000, description: a whole number from 1 to 10000}
                start: {type: string, maxLength: 64, format: line, description: 'a time in ISO 8601 with its offset, such
                    as 2027-01-18T09:00:00Z'}
                weekly: {type: string, maxLength: 100, format: name, description: 'days and a time, such as Mon 09:00'}
                time_zone: {type: string, maxLength: 64, format: name, description: 'the name of a time zone, such as Europe/Berlin'}
                duration_s: {type: number, minimum: 60.0, maximum: 604800.0, description: 'a number of seconds, from one minute
                    to one week'}
                zone: {type: string, maxLength: 255, format: name, description: '1 to 255 printable characters, with no space
                    at either end'}
                name: {type: string, maxLength: 64, format: name, description: '1 to 64 printable characters, with no slash,
                    and no space at either end', pattern: '^[^/]*$'}
              required: [flavor, count]
      responses:
        '201':
          description: Created
          headers:
            X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
          content:
            application/json:
              schema:
                type: object
                properties:
                  booking: {$ref: '#/components/schemas/Booking'}
                  controller: {$ref: '#/components/schemas/Controller'}
                required: [booking, controller]
        '400': {$ref: '#/components/responses/bad_request'}
        '401': {$ref: '#/components/responses/unauthorized'}
        '403': {$ref: '#/components/responses/forbidden'}
        '409': {$ref: '#/components/responses/conflict'}
        '413': {$ref: '#/components/responses/body_too_large'}
        '429': {$ref: '#/components/responses/too_many_bookings'}
        '500': {$ref: '#/components/responses/internal_error'}
        '503': {$ref: '#/components/responses/database_unavailable_or_keystone_unavailable'}
  /v1/bookings/{name}:
    delete:
      operationId: delete_booking
      summary: Delete a booking.
      x-policy-rule: green:bookings:delete
      parameters:
      - name: name
        in: path
        description: The id or the name of the booking.
        schema: {type: string}
        required: true
      - {$ref: '#/components/parameters/GlobalRequestId'}
      responses:
        '200':
          description: OK
          headers:
            X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
          content:
            application/json:
              schema:
                type: object
                properties:
                  booking: {$ref: '#/components/schemas/Booking'}
                required: [booking]
        '401': {$ref: '#/components/responses/unauthorized'}
        '403': {$ref: '#/components/responses/forbidden'}
        '404': {$ref: '#/components/responses/booking_not_found'}
        '500': {$ref: '#/components/responses/internal_error'}
        '503': {$ref: '#/components/responses/database_unavailable_or_keystone_unavailable'}
  /v1/bursts:
    get:
      operationId: list_bursts
      summary: List the bursts of new servers that the controller remembers.
      x-policy-rule: green:headroom:read
      parameters:
      - {$ref: '#/components/parameters/GlobalRequestId'}
      responses:
        '200':
          description: OK
          headers:
            X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
          content:
            application/json:
              schema:
                type: object
                properties:
                  bursts:
                    type: array
                    items: {$ref: '#/components/schemas/Burst'}
                  controller: {$ref: '#/components/schemas/Controller'}
                required: [bursts, controller]
        '401': {$ref: '#/components/responses/unauthorized'}
        '403': {$ref: '#/components/responses/forbidden'}
        '500': {$ref: '#/components/responses/internal_error'}
        '503': {$ref: '#/components/responses/database_unavailable_or_keystone_unavailable'}
  /v1/bursts/forget:
    post:
      operationId: forget_bursts
      summary: Forget bursts, so that no headroom is kept for them. Give either `ids` or `all`.
      x-policy-rule: green:bursts:forget
      parameters:
      - {$ref: '#/components/parameters/GlobalRequestId'}
      requestBody:
        required: true
        description: At most 64 KiB.
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                ids:
                  type: array
                  minItems: 1
                  maxItems: 1000
                  items: {type: string, maxLength: 64, format: name, description: '1 to 64 printable characters, with no space
                      at either end'}
                  description: a list of 1 to 1000 ids
                all: {type: boolean, description: true or false}
      responses:
        '200':
          description: OK
          headers:
            X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
          content:
            application/json:
              schema:
                type: object
                properties:
                  bursts:
                    type: array
                    items: {$ref: '#/components/schemas/Burst'}
                required: [bursts]
        '400': {$ref: '#/components/responses/bad_request'}
        '401': {$ref: '#/components/responses/unauthorized'}
        '403': {$ref: '#/components/responses/forbidden'}
        '404': {$ref: '#/components/responses/burst_not_found'}
        '413': {$ref: '#/components/responses/body_too_large'}
        '500': {$ref: '#/components/responses/internal_error'}
        '503': {$ref: '#/components/responses/database_unavailable_or_keystone_unavailable'}
  /v1/decisions:
    get:
      operationId: list_decisions
      summary: List the weigher's decisions, newest first.
      x-policy-rule: green:decisions:read
      parameters:
      - name: host
        in: query
        description: List only what concerns this host.
        schema: {type: string, maxLength: 255}
      - name: server
        in: query
        description: List only what concerns this server.
        schema: {type: string, format: uuid}
      - name: marker
        in: query
        description: The `next_marker` of the page before.
        schema: {type: string}
      - name: limit
        in: query
        description: The size of a page, at most 1000.
        schema: {type: integer, minimum: 1}
      - {$ref: '#/components/parameters/GlobalRequestId'}
      responses:
        '200':
          description: OK
          headers:
            X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
          content:
            application/json:
              schema:
                type: object
                properties:
                  decisions:
                    type: array
                    items: {$ref: '#/components/schemas/Decision'}
                  next_marker:
                    type: [string, 'null']
                    description: The `marker` of the next page. It is null on the last page.
                required: [decisions, next_marker]
        '400': {$ref: '#/components/responses/bad_request'}
        '401': {$ref: '#/components/responses/unauthorized'}
        '403': {$ref: '#/components/responses/forbidden'}
        '500': {$ref: '#/components/responses/internal_error'}
        '503': {$ref: '#/components/responses/database_unavailable_or_keystone_unavailable'}
  /v1/headroom:
    get:
      operationId: show_headroom
      summary: Show the capacity that should be free on awake hosts, and how much of it is.
      x-policy-rule: green:headroom:read
      parameters:
      - {$ref: '#/components/parameters/GlobalRequestId'}
      responses:
        '200':
          description: OK
          headers:
            X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
          content:
            application/json:
              schema:
                type: object
                properties:
                  headroom:
                    anyOf:
                    - {$ref: '#/components/schemas/Headroom'}
                    - {type: 'null'}
                  controller: {$ref: '#/components/schemas/Controller'}
                required: [headroom, controller]
        '401': {$ref: '#/components/responses/unauthorized'}
        '403': {$ref: '#/components/responses/forbidden'}
        '500': {$ref: '#/components/responses/internal_error'}
        '503': {$ref: '#/components/responses/database_unavailable_or_keystone_unavailable'}
  /v1/hosts:
    get:
      operationId: list_hosts
      summary: List the hosts, in the order of their names.
      x-policy-rule: green:hosts:read
      parameters:
      - name: marker
        in: query
        description: The `next_marker` of the page before.
        schema: {type: string}
      - name: limit
        in: query
        description: The size of a page, at most 1000.
        schema: {type: integer, minimum: 1}
      - {$ref: '#/components/parameters/GlobalRequestId'}
      responses:
        '200':
          description: OK
          headers:
            X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
          content:
            application/json:
              schema:
                type: object
                properties:
                  hosts:
                    type: array
                    items: {$ref: '#/components/schemas/Host'}
                  next_marker:
                    type: [string, 'null']
                    description: The `marker` of the next page. It is null on the last page.
                  controller: {$ref: '#/components/schemas/Controller'}
                required: [hosts, next_marker, controller]
        '400': {$ref: '#/components/responses/bad_request'}
        '401': {$ref: '#/components/responses/unauthorized'}
        '403': {$ref: '#/components/responses/forbidden'}
        '500': {$ref: '#/components/responses/internal_error'}
        '503': {$ref: '#/components/responses/database_unavailable_or_keystone_unavailable'}
  /v1/hosts/{name}:
    get:
      operationId: show_host
      summary: Show a host and its latest actions.
      x-policy-rule: green:hosts:read
      parameters:
      - name: name
        in: path
        description: Nova's name for the host.
        schema: {type: string}
        required: true
      - {$ref: '#/components/parameters/GlobalRequestId'}
      responses:
        '200':
          description: OK
          headers:
            X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
          content:
            application/json:
              schema:
                type: object
                properties:
                  host: {$ref: '#/components/schemas/HostWithActions'}
                  controller: {$ref: '#/components/schemas/Controller'}
                required: [host, controller]
        '400': {$ref: '#/components/responses/bad_request'}
        '401': {$ref: '#/components/responses/unauthorized'}
        '403': {$ref: '#/components/responses/forbidden'}
        '404': {$ref: '#/components/responses/host_not_found'}
        '500': {$ref: '#/components/responses/internal_error'}
        '503': {$ref: '#/components/responses/database_unavailable_or_keystone_unavailable'}
  /v1/hosts/{name}/clear:
    post:
      operationId: clear_host
      summary: Clear a host's quarantine, hold, failures and failed moves, or forget a host that is missing.
      x-policy-rule: green:hosts:clear
      parameters:
      - name: name
        in: path
        description: Nova's name for the host.
        schema: {type: string}
        required: true
      - {$ref: '#/components/parameters/GlobalRequestId'}
      responses:
        '200':
          description: OK
          headers:
            X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
          content:
            application/json:
              schema:
                type: object
                properties:
                  host: {type: string}
                  cleared:
                    type: array
                    items: {type: string}
                required: [host, cleared]
        '400': {$ref: '#/components/responses/bad_request'}
        '401': {$ref: '#/components/responses/unauthorized'}
        '403': {$ref: '#/components/responses/forbidden'}
        '404': {$ref: '#/components/responses/host_not_found'}
        '409': {$ref: '#/components/responses/conflict'}
        '500': {$ref: '#/components/responses/internal_error'}
        '503': {$ref: '#/components/responses/database_unavailable_or_keystone_unavailable'}
  /v1/hosts/{name}/energy:
    get:
      operationId: show_host_energy
      summary: List a host's energy in each hour of a day, with how much of it was metered.
      x-policy-rule: green:savings:read
      parameters:
      - name: name
        in: path
        description: Nova's name for the host.
        schema: {type: string}
        required: true
      - name: day
        in: query
        description: The day, in UTC. By default it is today.
        schema: {type: string, format: date}
      - {$ref: '#/components/parameters/GlobalRequestId'}
      responses:
        '200':
          description: OK
          headers:
            X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
          content:
            application/json:
              schema:
                type: object
                properties:
                  host: {type: string}
                  day: {type: string, format: date}
                  hours:
                    type: array
                    items: {$ref: '#/components/schemas/HostHour'}
                required: [host, day, hours]
        '400': {$ref: '#/components/responses/bad_request'}
        '401': {$ref: '#/components/responses/unauthorized'}
        '403': {$ref: '#/components/responses/forbidden'}
        '500': {$ref: '#/components/responses/internal_error'}
        '503': {$ref: '#/components/responses/database_unavailable_or_keystone_unavailable'}
  /v1/hosts/{name}/hold:
    post:
      operationId: hold_host
      summary: Keep a host awake until a time, or until it is released. A host that sleeps is woken.
      x-policy-rule: green:hosts:hold
      parameters:
      - name: name
        in: path
        description: Nova's name for the host.
        schema: {type: string}
        required: true
      - {$ref: '#/components/parameters/GlobalRequestId'}
      requestBody:
        required: true
        description: At most 64 KiB.
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                reason: {type: string, maxLength: 255, format: line, description: one line of at most 255 printable characters}
                until: {type: string, maxLength: 64, format: line, description: 'a time in ISO 8601 with its offset, such
                    as 2027-01-18T09:00:00Z'}
      responses:
        '200':
          description: OK
          headers:
            X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
          content:
            application/json:
              schema:
                type: object
                properties:
                  host: {$ref: '#/components/schemas/Host'}
                  controller: {$ref: '#/components/schemas/Controller'}
                required: [host, controller]
        '400': {$ref: '#/components/responses/bad_request'}
        '401': {$ref: '#/components/responses/unauthorized'}
        '403': {$ref: '#/components/responses/forbidden'}
        '404': {$ref: '#/components/responses/host_not_found'}
        '409': {$ref: '#/components/responses/conflict'}
        '413': {$ref: '#/components/responses/body_too_large'}
        '500': {$ref: '#/components/responses/internal_error'}
        '503': {$ref: '#/components/responses/database_unavailable_or_keystone_unavailable'}
  /v1/hosts/{name}/release:
    post:
      operationId: release_host
      summary: End a host's hold and its orders, so that the controller decides about it again.
      x-policy-rule: green:hosts:release
      parameters:
      - name: name
        in: path
        description: Nova's name for the host.
        schema: {type: string}
        required: true
      - {$ref: '#/components/parameters/GlobalRequestId'}
      requestBody:
        required: true
        description: At most 64 KiB.
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                reason: {type: string, maxLength: 255, format: line, description: one line of at most 255 printable characters}
      responses:
        '200':
          description: OK
          headers:
            X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
          content:
            application/json:
              schema:
                type: object
                properties:
                  host: {$ref: '#/components/schemas/Host'}
                  controller: {$ref: '#/components/schemas/Controller'}
                required: [host, controller]
        '400': {$ref: '#/components/responses/bad_request'}
        '401': {$ref: '#/components/responses/unauthorized'}
        '403': {$ref: '#/components/responses/forbidden'}
        '404': {$ref: '#/components/responses/host_not_found'}
        '409': {$ref: '#/components/responses/conflict'}
        '413': {$ref: '#/components/responses/body_too_large'}
        '500': {$ref: '#/components/responses/internal_error'}
        '503': {$ref: '#/components/responses/database_unavailable_or_keystone_unavailable'}
  /v1/hosts/{name}/samples:
    get:
      operationId: list_samples
      summary: List the samples to which a host's curve was last fitted. Of many, an even selection is given.
      x-policy-rule: green:hosts:read
      parameters:
      - name: name
        in: path
        description: Nova's name for the host.
        schema: {type: string}
        required: true
      - {$ref: '#/components/parameters/GlobalRequestId'}
      responses:
        '200':
          description: OK
          headers:
            X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
          content:
            application/json:
              schema:
                type: object
                properties:
                  host: {type: string}
                  samples:
                    type: array
                    items:
                      type: array
                      items: {type: number}
                    description: Each is a load in percent, and the watts at it.
                required: [host, samples]
        '400': {$ref: '#/components/responses/bad_request'}
        '401': {$ref: '#/components/responses/unauthorized'}
        '403': {$ref: '#/components/responses/forbidden'}
        '404': {$ref: '#/components/responses/host_not_found'}
        '500': {$ref: '#/components/responses/internal_error'}
        '503': {$ref: '#/components/responses/database_unavailable_or_keystone_unavailable'}
  /v1/hosts/{name}/sleep:
    post:
      operationId: sleep_host
      summary: Order an empty host to sleep, whatever the headroom, and to stay asleep.
      x-policy-rule: green:hosts:sleep
      parameters:
      - name: name
        in: path
        description: Nova's name for the host.
        schema: {type: string}
        required: true
      - {$ref: '#/components/parameters/GlobalRequestId'}
      requestBody:
        required: true
        description: At most 64 KiB.
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                reason: {type: string, maxLength: 255, format: line, description: one line of at most 255 printable characters}
      responses:
        '200':
          description: OK
          headers:
            X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
          content:
            application/json:
              schema:
                type: object
                properties:
                  host: {$ref: '#/components/schemas/Host'}
                  controller: {$ref: '#/components/schemas/Controller'}
                required: [host, controller]
        '400': {$ref: '#/components/responses/bad_request'}
        '401': {$ref: '#/components/responses/unauthorized'}
        '403': {$ref: '#/components/responses/forbidden'}
        '404': {$ref: '#/components/responses/host_not_found'}
        '409': {$ref: '#/components/responses/conflict_or_order_refused'}
        '413': {$ref: '#/components/responses/body_too_large'}
        '500': {$ref: '#/components/responses/internal_error'}
        '503': {$ref: '#/components/responses/database_unavailable_or_keystone_unavailable'}
  /v1/hosts/{name}/unvouch:
    post:
      operationId: unvouch_bmc
      summary: Withdraw the vouching for a host's BMC. A host that sleeps can still be woken.
      x-policy-rule: green:hosts:unvouch
      parameters:
      - name: name
        in: path
        description: Nova's name for the host.
        schema: {type: string}
        required: true
      - {$ref: '#/components/parameters/GlobalRequestId'}
      requestBody:
        required: true
        description: At most 64 KiB.
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                reason: {type: string, maxLength: 255, format: line, description: one line of at most 255 printable characters}
      responses:
        '200':
          description: OK
          headers:
            X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
          content:
            application/json:
              schema:
                type: object
                properties:
                  host: {$ref: '#/components/schemas/Host'}
                  controller: {$ref: '#/components/schemas/Controller'}
                required: [host, controller]
        '400': {$ref: '#/components/responses/bad_request'}
        '401': {$ref: '#/components/responses/unauthorized'}
        '403': {$ref: '#/components/responses/forbidden'}
        '404': {$ref: '#/components/responses/host_not_found'}
        '409': {$ref: '#/components/responses/conflict'}
        '413': {$ref: '#/components/responses/body_too_large'}
        '500': {$ref: '#/components/responses/internal_error'}
        '503': {$ref: '#/components/responses/database_unavailable_or_keystone_unavailable'}
  /v1/hosts/{name}/vouch:
    post:
      operationId: vouch_for_bmc
      summary: Accept a host's BMC although its identity does not match, for as long as both show the same as now.
      x-policy-rule: green:hosts:vouch
      parameters:
      - name: name
        in: path
        description: Nova's name for the host.
        schema: {type: string}
        required: true
      - {$ref: '#/components/parameters/GlobalRequestId'}
      requestBody:
        required: true
        description: At most 64 KiB.
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                reason: {type: string, maxLength: 255, format: line, description: one line of at most 255 printable characters}
                code: {type: string, maxLength: 12, format: name, description: the 12 characters that the controller named
                    when it cancelled the host's sleep, pattern: '^[0-9a-f]{12}$'}
              required: [code]
      responses:
        '200':
          description: OK
          headers:
            X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
          content:
            application/json:
              schema:
                type: object
                properties:
                  host: {$ref: '#/components/schemas/Host'}
                  controller: {$ref: '#/components/schemas/Controller'}
                required: [host, controller]
        '400': {$ref: '#/components/responses/bad_request'}
        '401': {$ref: '#/components/responses/unauthorized'}
        '403': {$ref: '#/components/responses/forbidden'}
        '404': {$ref: '#/components/responses/host_not_found'}
        '409': {$ref: '#/components/responses/conflict_or_order_refused'}
        '413': {$ref: '#/components/responses/body_too_large'}
        '500': {$ref: '#/components/responses/internal_error'}
        '503': {$ref: '#/components/responses/database_unavailable_or_keystone_unavailable'}
  /v1/hosts/{name}/wake:
    post:
      operationId: wake_host
      summary: Order a host to wake, and drop any order to sleep.
      x-policy-rule: green:hosts:wake
      parameters:
      - name: name
        in: path
        description: Nova's name for the host.
        schema: {type: string}
        required: true
      - {$ref: '#/components/parameters/GlobalRequestId'}
      requestBody:
        required: true
        description: At most 64 KiB.
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                reason: {type: string, maxLength: 255, format: line, description: one line of at most 255 printable characters}
      responses:
        '200':
          description: OK
          headers:
            X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
          content:
            application/json:
              schema:
                type: object
                properties:
                  host: {$ref: '#/components/schemas/Host'}
                  controller: {$ref: '#/components/schemas/Controller'}
                required: [host, controller]
        '400': {$ref: '#/components/responses/bad_request'}
        '401': {$ref: '#/components/responses/unauthorized'}
        '403': {$ref: '#/components/responses/forbidden'}
        '404': {$ref: '#/components/responses/host_not_found'}
        '409': {$ref: '#/components/responses/conflict_or_order_refused'}
        '413': {$ref: '#/components/responses/body_too_large'}
        '500': {$ref: '#/components/responses/internal_error'}
        '503': {$ref: '#/components/responses/database_unavailable_or_keystone_unavailable'}
  /v1/jobs:
    post:
      operationId: submit_job
      summary: Submit a job. It needs a flavor and an image.
      x-policy-rule: green:jobs:submit
      parameters:
      - {$ref: '#/components/parameters/GlobalRequestId'}
      requestBody:
        required: true
        description: At most 128 KiB.
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                name: {type: string, maxLength: 255, format: name, description: '1 to 255 printable characters, with no space
                    at either end'}
                start_within_s: {type: number, minimum: 0, description: 'a number of seconds, 0 or more'}
                flavor:
                  type: [string, 'null']
                  maxLength: 255
                  format: name
                  description: a name or an id
                image:
                  type: [string, 'null']
                  maxLength: 255
                  format: name
                  description: a name or an id
                key_name:
                  type: [string, 'null']
                  maxLength: 255
                  format: name
                  description: a name or an id
                networks:
                  anyOf:
                  - anyOf:
                    - enum: [auto, none]
                    - type: array
                      maxItems: 16
                      items: {type: string, maxLength: 255, format: name, description: '1 to 255 printable characters, with
                          no space at either end'}
                      description: a list of at most 16 names
                    description: auto, none or a list of at most 16 names
                  - {type: 'null'}
                  description: auto, none or a list of at most 16 names
                ports:
                  type: [array, 'null']
                  maxItems: 16
                  items: {type: string, maxLength: 255, format: name, description: '1 to 255 printable characters, with no
                      space at either end'}
                  description: a list of at most 16 names
                security_groups:
                  type: [array, 'null']
                  maxItems: 16
                  items: {type: string, maxLength: 255, format: name, description: '1 to 255 printable characters, with no
                      space at either end'}
                  description: a list of at most 16 names
                user_data:
                  type: [string, 'null']
                  maxLength: 65535
                  format: base64
                  description: base64, of at most 65535 characters
                config_drive:
                  type: [boolean, 'null']
                  description: true or false
                boot_from_volume_gb:
                  type: [integer, 'null']
                  minimum: 1
                  maximum: 1048576
                  description: a whole number from 1 to 1048576
                properties:
                  maxProperties: 64
                  propertyNames: {type: string, maxLength: 255, format: name, description: '1 to 255 printable characters,
                      with no space at either end'}
                  type: [object, 'null']
                  additionalProperties: {type: string, maxLength: 255, format: line, description: one line of at most 255
                      printable characters}
                  description: an object of at most 64 names, each with a short text
                hints:
                  maxProperties: 64
                  propertyNames: {type: string, maxLength: 255, format: name, description: '1 to 255 printable characters,
                      with no space at either end'}
                  type: [object, 'null']
                  additionalProperties:
                    type: [string, array]
                    maxLength: 255
                    format: name
                    description: a name or a list of at most 16 names
                    maxItems: 16
                    items: {type: string, maxLength: 255, format: name, description: '1 to 255 printable characters, with
                        no space at either end'}
                  description: an object of at most 64 names, each with a text or a list
                tags:
                  type: [array, 'null']
                  maxItems: 16
                  items: {type: string, maxLength: 60, format: name, description: 'a text of up to 60 characters, with no
                      / or comma', pattern: '^[^/,]*$'}
                  description: a list of at most 16 tags
                sites:
                  type: [array, 'null']
                  maxItems: 16
                  items: {type: string, maxLength: 255, format: name, description: '1 to 255 printable characters, with no
                      space at either end'}
                  description: a list of at most 16 names
                duration_s:
                  type: [number, 'null']
                  minimum: 0.001
                  maximum: 31622400
                  description: a number of seconds above 0, and at most a year
                on_end:
                  type: [string, 'null']
                  enum: [delete, shelve, null]
                  description: delete or shelve
                retries:
                  type: [integer, 'null']
                  minimum: 0
                  maximum: 10
                  description: a whole number from 0 to 10
                require_status:
                  type: [boolean, 'null']
                  description: true or false
              required: [start_within_s]
      responses:
        '201':
          description: Created
          headers:
            X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
          content:
            application/json:
              schema:
                type: object
                properties:
                  job: {$ref: '#/components/schemas/Job'}
                  dispatching: {type: boolean, description: 'False while no job can start: in maintenance, or with no acting
                      controller.'}
                required: [job, dispatching]
        '400': {$ref: '#/components/responses/bad_request'}
        '401': {$ref: '#/components/responses/unauthorized'}
        '403': {$ref: '#/components/responses/forbidden_or_trust_refused'}
        '409': {$ref: '#/components/responses/being_removed'}
        '413': {$ref: '#/components/responses/body_too_large'}
        '429': {$ref: '#/components/responses/queue_full'}
        '500': {$ref: '#/components/responses/internal_error'}
        '503': {$ref: '#/components/responses/cloud_unavailable_or_database_unavailable_or_jobs_closed_or_keystone_unavailable'}
    get:
      operationId: list_jobs
      summary: List jobs, including the tasks of workflows.
      x-policy-rule: green:jobs:read
      parameters:
      - name: state
        in: query
        description: List only the jobs in this state.
        schema:
          type: string
          enum: [blocked, waiting, starting, running, ending, succeeded, failed, cancelled, skipped]
      - name: workflow
        in: query
        description: List only the tasks of the workflow with this id.
        schema: {type: string}
      - name: all_projects
        in: query
        description: Include every project. This needs `green:jobs:all_projects`.
        schema: {type: boolean}
      - name: marker
        in: query
        description: The `next_marker` of the page before.
        schema: {type: string}
      - name: limit
        in: query
        description: The size of a page, at most 1000.
        schema: {type: integer, minimum: 1}
      - {$ref: '#/components/parameters/GlobalRequestId'}
      responses:
        '200':
          description: OK
          headers:
            X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
          content:
            application/json:
              schema:
                type: object
                properties:
                  jobs:
                    type: array
                    items: {$ref: '#/components/schemas/Job'}
                  next_marker:
                    type: [string, 'null']
                    description: The `marker` of the next page. It is null on the last page.
                  dispatching: {type: boolean, description: 'False while no job can start: in maintenance, or with no acting
                      controller.'}
                required: [jobs, next_marker, dispatching]
        '400': {$ref: '#/components/responses/bad_request'}
        '401': {$ref: '#/components/responses/unauthorized'}
        '403': {$ref: '#/components/responses/forbidden'}
        '404': {$ref: '#/components/responses/workflow_not_found'}
        '500': {$ref: '#/components/responses/internal_error'}
        '503': {$ref: '#/components/responses/database_unavailable_or_keystone_unavailable'}
  /v1/jobs/{name}:
    get:
      operationId: show_job
      summary: Show a job.
      x-policy-rule: green:jobs:read
      parameters:
      - name: name
        in: path
        description: The id of the job.
        schema: {type: string}
        required: true
      - {$ref: '#/components/parameters/GlobalRequestId'}
      responses:
        '200':
          description: OK
          headers:
            X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
          content:
            application/json:
              schema:
                type: object
                properties:
                  job: {$ref: '#/components/schemas/Job'}
                  dispatching: {type: boolean, description: 'False while no job can start: in maintenance, or with no acting
                      controller.'}
                required: [job, dispatching]
        '401': {$ref: '#/components/responses/unauthorized'}
        '403': {$ref: '#/components/responses/forbidden'}
        '404': {$ref: '#/components/responses/job_not_found'}
        '500': {$ref: '#/components/responses/internal_error'}
        '503': {$ref: '#/components/responses/database_unavailable_or_keystone_unavailable'}
  /v1/jobs/{name}/cancel:
    post:
      operationId: cancel_job
      summary: Cancel a job.
      x-policy-rule: green:jobs:cancel
      parameters:
      - name: name
        in: path
        description: The id of the job.
        schema: {type: string}
        required: true
      - {$ref: '#/components/parameters/GlobalRequestId'}
      responses:
        '200':
          description: OK
          headers:
            X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
          content:
            application/json:
              schema:
                type: object
                properties:
                  job: {$ref: '#/components/schemas/Job'}
                  dispatching: {type: boolean, description: 'False while no job can start: in maintenance, or with no acting
                      controller.'}
                required: [job, dispatching]
        '401': {$ref: '#/components/responses/unauthorized'}
        '403': {$ref: '#/components/responses/forbidden'}
        '404': {$ref: '#/components/responses/job_not_found'}
        '500': {$ref: '#/components/responses/internal_error'}
        '503': {$ref: '#/components/responses/database_unavailable_or_keystone_unavailable'}
  /v1/maintenance:
    get:
      operationId: show_maintenance
      summary: Show whether maintenance is on, and which hosts are not awake.
      x-policy-rule: green:maintenance:read
      parameters:
      - {$ref: '#/components/parameters/GlobalRequestId'}
      responses:
        '200':
          description: OK
          headers:
            X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Maintenance'}
        '401': {$ref: '#/components/responses/unauthorized'}
        '403': {$ref: '#/components/responses/forbidden'}
        '500': {$ref: '#/components/responses/internal_error'}
        '503': {$ref: '#/components/responses/database_unavailable_or_keystone_unavailable'}
    put:
      operationId: set_maintenance
      summary: Begin or end maintenance, which wakes every host and suspends all actions.
      x-policy-rule: green:maintenance:update
      parameters:
      - {$ref: '#/components/parameters/GlobalRequestId'}
      requestBody:
        required: true
        description: At most 64 KiB.
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                'on': {type: boolean, description: true or false}
                reason: {type: string, maxLength: 255, format: printable, description: one line of at most 255 printable characters}
              required: ['on']
      responses:
        '200':
          description: OK
          headers:
            X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Maintenance'}
        '400': {$ref: '#/components/responses/bad_request'}
        '401': {$ref: '#/components/responses/unauthorized'}
        '403': {$ref: '#/components/responses/forbidden'}
        '413': {$ref: '#/components/responses/body_too_large'}
        '500': {$ref: '#/components/responses/internal_error'}
        '503': {$ref: '#/components/responses/database_unavailable_or_keystone_unavailable'}
  /v1/openapi.json:
    get:
      operationId: show_openapi
      summary: Show this description.
      security: []
      parameters:
      - {$ref: '#/components/parameters/GlobalRequestId'}
      responses:
        '200':
          description: OK
          headers:
            X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
          content:
            application/json:
              schema: {type: object}
        '500': {$ref: '#/components/responses/internal_error'}
  /v1/plan:
    get:
      operationId: show_plan
      summary: Show the migrations that consolidation intends or advises.
      x-policy-rule: green:plan:read
      parameters:
      - {$ref: '#/components/parameters/GlobalRequestId'}
      responses:
        '200':
          description: OK
          headers:
            X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
          content:
            application/json:
              schema:
                type: object
                properties:
                  plan:
                    anyOf:
                    - {$ref: '#/components/schemas/Plan'}
                    - {type: 'null'}
                  unmovable:
                    type: array
                    items:
                      type: object
                      properties:
                        host: {type: string}
                        reason: {type: string}
                      required: [host, reason]
                    description: For each host that has any, a server that cannot move.
                  failed_moves:
                    type: array
                    items:
                      type: object
                      properties:
                        server: {type: string}
                        source: {type: string}
                        target: {type: string}
                        remedy: {type: string}
                      required: [server, source, target, remedy]
                    description: The failed moves that keep hosts awake, and what to do about each.
                  controller: {$ref: '#/components/schemas/Controller'}
                required: [plan, unmovable, failed_moves, controller]
        '401': {$ref: '#/components/responses/unauthorized'}
        '403': {$ref: '#/components/responses/forbidden'}
        '500': {$ref: '#/components/responses/internal_error'}
        '503': {$ref: '#/components/responses/database_unavailable_or_keystone_unavailable'}
  /v1/pools:
    post:
      operationId: create_pool
      summary: Create a pool.
      description: The settings that are only for admins also need `green:pools:value`.
      x-policy-rule: green:pools:update
      parameters:
      - {$ref: '#/components/parameters/GlobalRequestId'}
      requestBody:
        required: true
        description: At most 512 KiB.
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                project_id: {type: string, maxLength: 64, format: line, description: a project's id, minLength: 1}
                members:
                  type: array
                  maxItems: 1000
                  items: {type: string, maxLength: 255, format: line, description: one line of at most 255 printable characters}
                  description: a list of at most 1000 names or ids of servers
                name: {type: string, maxLength: 255, format: name, description: '1 to 255 printable characters, with no slash,
                    and no space at either end', pattern: '^[^/]*$'}
                minimum: {type: integer, minimum: 0, maximum: 1000, description: a whole number from 0 to 1000}
                maximum:
                  type: [integer, 'null']
                  minimum: 0
                  maximum: 1000
                  description: a whole number from 0 to 1000
                startup_s: {type: number, minimum: 0.0, maximum: 86400.0, description: 'a number from 0 to 86400, without
                    quotes'}
                expiry_s: {type: number, minimum: 1.0, maximum: 86400.0, description: 'a number from 1 to 86400, without quotes'}
                service_rate_per_s: {type: number, minimum: 0.001, maximum: 1000000000.0, description: 'a number from 0.001
                    to 1e+09, without quotes'}
                max_demand_per_s: {type: number, minimum: 0.001, maximum: 1000000000.0, description: 'a number from 0.001
                    to 1e+09, without quotes'}
                switch_cost: {type: number, minimum: 0.0, maximum: 1000000000.0, description: 'a number from 0 to 1e+09, without
                    quotes'}
                utility:
                  type: [object, 'null']
                  additionalProperties: false
                  properties:
                    table:
                      type: array
                      minItems: 2
                      maxItems: 1001
                      items: {type: number, minimum: -1000000000.0, maximum: 1000000000.0, description: 'a number from -1e+09
                          to 1e+09, without quotes'}
                      description: a list of 2 to 1001 values, one for each number of servers from 0 up
                    target_ms: {type: number, minimum: 0.001, maximum: 1000000000.0, description: 'a number from 0.001 to
                        1e+09, without quotes'}
                    width_ms: {type: number, minimum: 0.0001, maximum: 1000000000.0, description: 'a number from 0.0001 to
                        1e+09, without quotes'}
                    best: {type: number, minimum: -1000000000.0, maximum: 1000000000.0, description: 'a number from -1e+09
                        to 1e+09, without quotes'}
                    worst: {type: number, minimum: -1000000000.0, maximum: 1000000000.0, description: 'a number from -1e+09
                        to 1e+09, without quotes'}
                  anyOf:
                  - required: [table]
                  - required: [target_ms]
                  dependentSchemas:
                    table: {maxProperties: 1}
                  description: null, an object with a table and nothing else, or an object with target_ms
                method:
                  type: string
                  enum: [model, sarsa, hybrid]
                  description: one of model, sarsa, hybrid
                sources:
                  type: object
                  additionalProperties: false
                  properties:
                    demand:
                      type: [object, 'null']
                      description: null, or an object with a driver, its keys and a unit
                    response:
                      type: [object, 'null']
                      description: null, or an object with a driver, its keys and a unit
                  description: an object
              required: [name]
      responses:
        '201':
          description: Created
          headers:
            X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
          content:
            application/json:
              schema:
                type: object
                properties:
                  pool: {$ref: '#/components/schemas/Pool'}
                  arbitrating: {type: boolean, description: 'Whether a controller is acting, and so can resize pools.'}
                required: [pool, arbitrating]
        '400': {$ref: '#/components/responses/bad_request'}
        '401': {$ref: '#/components/responses/unauthorized'}
        '403': {$ref: '#/components/responses/forbidden'}
        '409': {$ref: '#/components/responses/being_removed_or_conflict'}
        '413': {$ref: '#/components/responses/body_too_large'}
        '429': {$ref: '#/components/responses/too_many_pools'}
        '500': {$ref: '#/components/responses/internal_error'}
        '503': {$ref: '#/components/responses/cloud_unavailable_or_database_unavailable_or_keystone_unavailable'}
    get:
      operationId: list_pools
      summary: List pools.
      x-policy-rule: green:pools:read
      parameters:
      - name: all_projects
        in: query
        description: Include every project. This needs `green:pools:all_projects`.
        schema: {type: boolean}
      - name: marker
        in: query
        description: The `next_marker` of the page before.
        schema: {type: string}
      - name: limit
        in: query
        description: The size of a page, at most 1000.
        schema: {type: integer, minimum: 1}
      - {$ref: '#/components/parameters/GlobalRequestId'}
      responses:
        '200':
          description: OK
          headers:
            X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
          content:
            application/json:
              schema:
                type: object
                properties:
                  pools:
                    type: array
                    items: {$ref: '#/components/schemas/Pool'}
                  next_marker:
                    type: [string, 'null']
                    description: The `marker` of the next page. It is null on the last page.
                  arbitrating: {type: boolean, description: 'Whether a controller is acting, and so can resize pools.'}
                required: [pools, next_marker, arbitrating]
        '400': {$ref: '#/components/responses/bad_request'}
        '401': {$ref: '#/components/responses/unauthorized'}
        '403': {$ref: '#/components/responses/forbidden'}
        '500': {$ref: '#/components/responses/internal_error'}
        '503': {$ref: '#/components/responses/database_unavailable_or_keystone_unavailable'}
  /v1/pools/{name}:
    get:
      operationId: show_pool
      summary: Show a pool and its members.
      x-policy-rule: green:pools:read
      parameters:
      - name: name
        in: path
        description: The id of the pool, or its name in the caller's project.
        schema: {type: string}
        required: true
      - {$ref: '#/components/parameters/GlobalRequestId'}
      responses:
        '200':
          description: OK
          headers:
            X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
          content:
            application/json:
              schema:
                type: object
                properties:
                  pool: {$ref: '#/components/schemas/Pool'}
                  arbitrating: {type: boolean, description: 'Whether a controller is acting, and so can resize pools.'}
                required: [pool, arbitrating]
        '401': {$ref: '#/components/responses/unauthorized'}
        '403': {$ref: '#/components/responses/forbidden'}
        '404': {$ref: '#/components/responses/pool_not_found'}
        '500': {$ref: '#/components/responses/internal_error'}
        '503': {$ref: '#/components/responses/database_unavailable_or_keystone_unavailable'}
    patch:
      operationId: set_pool
      summary: Change the settings or the members of a pool.
      description: The settings that are only for admins also need `green:pools:value`.
      x-policy-rule: green:pools:update
      parameters:
      - name: name
        in: path
        description: The id of the pool, or its name in the caller's project.
        schema: {type: string}
        required: true
      - {$ref: '#/components/parameters/GlobalRequestId'}
      requestBody:
        required: true
        description: At most 512 KiB.
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                members:
                  type: array
                  maxItems: 1000
                  items: {type: string, maxLength: 255, format: line, description: one line of at most 255 printable characters}
                  description: a list of at most 1000 names or ids of servers
                add_members:
                  type: array
                  maxItems: 1000
                  items: {type: string, maxLength: 255, format: line, description: one line of at most 255 printable characters}
                  description: a list of at most 1000 names or ids of servers
                remove_members:
                  type: array
                  maxItems: 1000
                  items: {type: string, maxLength: 255, format: line, description: one line of at most 255 printable characters}
                  description: a list of at most 1000 names or ids of servers
                name: {type: string, maxLength: 255, format: name, description: '1 to 255 printable characters, with no slash,
                    and no space at either end', pattern: '^[^/]*$'}
                minimum: {type: integer, minimum: 0, maximum: 1000, description: a whole number from 0 to 1000}
                maximum:
                  type: [integer, 'null']
                  minimum: 0
                  maximum: 1000
                  description: a whole number from 0 to 1000
                startup_s: {type: number, minimum: 0.0, maximum: 86400.0, description: 'a number from 0 to 86400, without
                    quotes'}
                expiry_s: {type: number, minimum: 1.0, maximum: 86400.0, description: 'a number from 1 to 86400, without quotes'}
                service_rate_per_s: {type: number, minimum: 0.001, maximum: 1000000000.0, description: 'a number from 0.001
                    to 1e+09, without quotes'}
                max_demand_per_s: {type: number, minimum: 0.001, maximum: 1000000000.0, description: 'a number from 0.001
                    to 1e+09, without quotes'}
                switch_cost: {type: number, minimum: 0.0, maximum: 1000000000.0, description: 'a number from 0 to 1e+09, without
                    quotes'}
                utility:
                  type: [object, 'null']
                  additionalProperties: false
                  properties:
                    table:
                      type: array
                      minItems: 2
                      maxItems: 1001
                      items: {type: number, minimum: -1000000000.0, maximum: 1000000000.0, description: 'a number from -1e+09
                          to 1e+09, without quotes'}
                      description: a list of 2 to 1001 values, one for each number of servers from 0 up
                    target_ms: {type: number, minimum: 0.001, maximum: 1000000000.0, description: 'a number from 0.001 to
                        1e+09, without quotes'}
                    width_ms: {type: number, minimum: 0.0001, maximum: 1000000000.0, description: 'a number from 0.0001 to
                        1e+09, without quotes'}
                    best: {type: number, minimum: -1000000000.0, maximum: 1000000000.0, description: 'a number from -1e+09
                        to 1e+09, without quotes'}
                    worst: {type: number, minimum: -1000000000.0, maximum: 1000000000.0, description: 'a number from -1e+09
                        to 1e+09, without quotes'}
                  anyOf:
                  - required: [table]
                  - required: [target_ms]
                  dependentSchemas:
                    table: {maxProperties: 1}
                  description: null, an object with a table and nothing else, or an object with target_ms
                method:
                  type: string
                  enum: [model, sarsa, hybrid]
                  description: one of model, sarsa, hybrid
                sources:
                  type: object
                  additionalProperties: false
                  properties:
                    demand:
                      type: [object, 'null']
                      description: null, or an object with a driver, its keys and a unit
                    response:
                      type: [object, 'null']
                      description: null, or an object with a driver, its keys and a unit
                  description: an object
      responses:
        '200':
          description: OK
          headers:
            X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
          content:
            application/json:
              schema:
                type: object
                properties:
                  pool: {$ref: '#/components/schemas/Pool'}
                  arbitrating: {type: boolean, description: 'Whether a controller is acting, and so can resize pools.'}
                required: [pool, arbitrating]
        '400': {$ref: '#/components/responses/bad_request'}
        '401': {$ref: '#/components/responses/unauthorized'}
        '403': {$ref: '#/components/responses/forbidden'}
        '404': {$ref: '#/components/responses/pool_not_found'}
        '409': {$ref: '#/components/responses/being_removed_or_conflict'}
        '413': {$ref: '#/components/responses/body_too_large'}
        '500': {$ref: '#/components/responses/internal_error'}
        '503': {$ref: '#/components/responses/cloud_unavailable_or_database_unavailable_or_keystone_unavailable'}
    delete:
      operationId: delete_pool
      summary: Delete a pool. The controller then unshelves the members that it has shelved.
      x-policy-rule: green:pools:update
      parameters:
      - name: name
        in: path
        description: The id of the pool, or its name in the caller's project.
        schema: {type: string}
        required: true
      - {$ref: '#/components/parameters/GlobalRequestId'}
      responses:
        '200':
          description: OK
          headers:
            X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
          content:
            application/json:
              schema:
                type: object
                properties:
                  id: {type: string}
                  name: {type: string}
                  to_unshelve:
                    type: array
                    items: {type: string}
                required: [id, name, to_unshelve]
        '401': {$ref: '#/components/responses/unauthorized'}
        '403': {$ref: '#/components/responses/forbidden'}
        '404': {$ref: '#/components/responses/pool_not_found'}
        '500': {$ref: '#/components/responses/internal_error'}
        '503': {$ref: '#/components/responses/database_unavailable_or_keystone_unavailable'}
  /v1/pools/{name}/metrics:
    post:
      operationId: post_metrics
      summary: Post each of a pool's metrics that has no source.
      x-policy-rule: green:pools:report
      parameters:
      - name: name
        in: path
        description: The id of the pool, or its name in the caller's project.
        schema: {type: string}
        required: true
      - {$ref: '#/components/parameters/GlobalRequestId'}
      requestBody:
        required: true
        description: At most 64 KiB.
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                demand_per_s: {type: number, minimum: 0, maximum: 1000000000.0, description: 'a number from 0 to 1e+09, without
                    quotes'}
                response_ms: {type: number, minimum: 0, maximum: 1000000000.0, description: 'a number from 0 to 1e+09, without
                    quotes'}
              minProperties: 1
              description: an object with demand_per_s, response_ms or both
      responses:
        '200':
          description: OK
          headers:
            X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
          content:
            application/json:
              schema:
                type: object
                properties:
                  metrics:
                    type: object
                    additionalProperties: false
                    properties:
                      demand_per_s: {type: number, minimum: 0, maximum: 1000000000.0, description: 'a number from 0 to 1e+09,
                          without quotes'}
                      response_ms: {type: number, minimum: 0, maximum: 1000000000.0, description: 'a number from 0 to 1e+09,
                          without quotes'}
                    minProperties: 1
                    description: an object with demand_per_s, response_ms or both
                required: [metrics]
        '400': {$ref: '#/components/responses/bad_request'}
        '401': {$ref: '#/components/responses/unauthorized'}
        '403': {$ref: '#/components/responses/forbidden'}
        '404': {$ref: '#/components/responses/pool_not_found'}
        '413': {$ref: '#/components/responses/body_too_large'}
        '500': {$ref: '#/components/responses/internal_error'}
        '503': {$ref: '#/components/responses/database_unavailable_or_keystone_unavailable'}
  /v1/rates:
    get:
      operationId: list_rates
      summary: List the prices, carbon factors and PUEs that have been set.
      x-policy-rule: green:rates:read
      parameters:
      - {$ref: '#/components/parameters/GlobalRequestId'}
      responses:
        '200':
          description: OK
          headers:
            X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
          content:
            application/json:
              schema:
                type: object
                properties:
                  currency:
                    type: [string, 'null']
                  rates:
                    type: array
                    items: {$ref: '#/components/schemas/Rate'}
                required: [currency, rates]
        '401': {$ref: '#/components/responses/unauthorized'}
        '403': {$ref: '#/components/responses/forbidden'}
        '500': {$ref: '#/components/responses/internal_error'}
        '503': {$ref: '#/components/responses/database_unavailable_or_keystone_unavailable'}
    post:
      operationId: set_rates
      summary: Set a price, a carbon factor or a PUE from a day on. The day may be in the past.
      x-policy-rule: green:rates:update
      parameters:
      - {$ref: '#/components/parameters/GlobalRequestId'}
      requestBody:
        required: true
        description: At most 64 KiB.
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                since: {type: string, maxLength: 10, format: line, description: a date such as 2026-03-01}
                zone: {type: string, maxLength: 255, format: name, description: '1 to 255 printable characters, with no space
                    at either end'}
                price_per_kwh: {type: number, minimum: -1000000.0, maximum: 1000000.0, description: 'a number from -1e+06
                    to 1e+06, without quotes'}
                currency: {type: string, pattern: '^[A-Za-z]{3}$', maxLength: 3, description: a code such as EUR}
                carbon_g_per_kwh: {type: number, minimum: 0, maximum: 3000, description: 'a number from 0 to 3000, without
                    quotes'}
                pue: {type: number, minimum: 1, maximum: 10, description: 'a number from 1 to 10, without quotes'}
              required: [since]
      responses:
        '200':
          description: OK
          headers:
            X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
          content:
            application/json:
              schema:
                type: object
                properties:
                  currency:
                    type: [string, 'null']
                  rates:
                    type: array
                    items: {$ref: '#/components/schemas/Rate'}
                required: [currency, rates]
        '400': {$ref: '#/components/responses/bad_request'}
        '401': {$ref: '#/components/responses/unauthorized'}
        '403': {$ref: '#/components/responses/forbidden'}
        '409': {$ref: '#/components/responses/conflict'}
        '413': {$ref: '#/components/responses/body_too_large'}
        '429': {$ref: '#/components/responses/too_many_rates'}
        '500': {$ref: '#/components/responses/internal_error'}
        '503': {$ref: '#/components/responses/database_unavailable_or_keystone_unavailable'}
  /v1/rates/{kind}/since/{since}:
    delete:
      operationId: delete_rate
      summary: Delete a rate. The one before it then holds for longer.
      x-policy-rule: green:rates:update
      parameters:
      - name: kind
        in: path
        description: The kind of rate.
        schema: {type: string}
        required: true
      - name: since
        in: path
        description: The first day of the rate.
        schema: {type: string}
        required: true
      - name: zone
        in: query
        description: The zone that the rate was set for, if any.
        schema: {type: string}
      - {$ref: '#/components/parameters/GlobalRequestId'}
      responses:
        '200':
          description: OK
          headers:
            X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
          content:
            application/json:
              schema:
                type: object
                properties:
                  currency:
                    type: [string, 'null']
                  rates:
                    type: array
                    items: {$ref: '#/components/schemas/Rate'}
                required: [currency, rates]
        '400': {$ref: '#/components/responses/bad_request'}
        '401': {$ref: '#/components/responses/unauthorized'}
        '403': {$ref: '#/components/responses/forbidden'}
        '404': {$ref: '#/components/responses/rate_not_found'}
        '500': {$ref: '#/components/responses/internal_error'}
        '503': {$ref: '#/components/responses/database_unavailable_or_keystone_unavailable'}
  /v1/removal:
    get:
      operationId: show_removal
      summary: Show what must still be undone before nova-green can be uninstalled.
      x-policy-rule: green:maintenance:read
      parameters:
      - {$ref: '#/components/parameters/GlobalRequestId'}
      responses:
        '200':
          description: OK
          headers:
            X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Removal'}
        '401': {$ref: '#/components/responses/unauthorized'}
        '403': {$ref: '#/components/responses/forbidden'}
        '500': {$ref: '#/components/responses/internal_error'}
        '503': {$ref: '#/components/responses/database_unavailable_or_keystone_unavailable'}
    put:
      operationId: advance_removal
      summary: Take the next step of the removal. Repeat it until `done` is true.
      x-policy-rule: green:removal:update
      parameters:
      - {$ref: '#/components/parameters/GlobalRequestId'}
      responses:
        '200':
          description: OK
          headers:
            X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Removal'}
        '401': {$ref: '#/components/responses/unauthorized'}
        '403': {$ref: '#/components/responses/forbidden'}
        '500': {$ref: '#/components/responses/internal_error'}
        '503': {$ref: '#/components/responses/database_unavailable_or_keystone_unavailable'}
  /v1/savings:
    get:
      operationId: show_savings
      summary: Show what was saved against stock Nova with every host on, in energy, money and CO2.
      x-policy-rule: green:savings:read
      parameters:
      - name: since
        in: query
        description: The first day. By default it is the first of the last day's month.
        schema: {type: string, format: date}
      - name: until
        in: query
        description: The last day, in UTC. By default it is today.
        schema: {type: string, format: date}
      - name: by
        in: query
        description: What each row sums. By default it is the day.
        schema:
          type: string
          enum: [day, month, zone, cause]
      - name: zone
        in: query
        description: Sum only this availability zone.
        schema: {type: string}
      - {$ref: '#/components/parameters/GlobalRequestId'}
      responses:
        '200':
          description: OK
          headers:
            X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
          content:
            application/json:
              schema:
                type: object
                properties:
                  since: {type: string, format: date}
                  until: {type: string, format: date}
                  by:
                    type: string
                    enum: [day, month, zone, cause]
                    description: one of day, month, zone, cause
                  currency:
                    type: [string, 'null']
                  data_since:
                    type: [string, 'null']
                    format: date
                    description: The first day that has accounts.
                  pue_applied: {type: boolean, description: Whether money and CO2 include the building's overhead.}
                  total:
                    anyOf:
                    - {$ref: '#/components/schemas/Saving'}
                    - {type: 'null'}
                    description: It is null if the period has no accounts.
                  savings:
                    type: array
                    items: {$ref: '#/components/schemas/SavingRow'}
                    description: Each also has the key that `by` names.
                  tenants:
                    type: object
                    properties:
                      requests_held: {type: integer}
                      requests_refused: {type: integer}
                      moves: {type: integer}
                    required: [requests_held, requests_refused, moves]
                    description: Of the whole cloud.
                  notes:
                    type: array
                    items: {type: string}
                required: [since, until, by, currency, data_since, pue_applied, total, savings, tenants, notes]
        '400': {$ref: '#/components/responses/bad_request'}
        '401': {$ref: '#/components/responses/unauthorized'}
        '403': {$ref: '#/components/responses/forbidden'}
        '500': {$ref: '#/components/responses/internal_error'}
        '503': {$ref: '#/components/responses/database_unavailable_or_keystone_unavailable'}
  /v1/schedulers:
    get:
      operationId: list_schedulers
      summary: List the processes of nova-scheduler that have reported lately.
      x-policy-rule: green:decisions:read
      parameters:
      - {$ref: '#/components/parameters/GlobalRequestId'}
      responses:
        '200':
          description: OK
          headers:
            X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
          content:
            application/json:
              schema:
                type: object
                properties:
                  workers:
                    type: array
                    items: {$ref: '#/components/schemas/Worker'}
                  latest_decisions:
                    type: object
                    properties:
                      weighed: {type: integer}
                      overruled: {type: integer}
                    required: [weighed, overruled]
                required: [workers, latest_decisions]
        '401': {$ref: '#/components/responses/unauthorized'}
        '403': {$ref: '#/components/responses/forbidden'}
        '500': {$ref: '#/components/responses/internal_error'}
        '503': {$ref: '#/components/responses/database_unavailable_or_keystone_unavailable'}
  /v1/servers/{server}/movability:
    get:
      operationId: show_movability
      summary: Show whether a server may be moved to save energy. Nova decides whether the caller may see it.
      x-policy-rule: green:movability:read
      parameters:
      - name: server
        in: path
        description: The id of the server.
        schema: {type: string}
        required: true
      - {$ref: '#/components/parameters/GlobalRequestId'}
      responses:
        '200':
          description: OK
          headers:
            X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
          content:
            application/json:
              schema:
                type: object
                properties:
                  server: {type: string}
                  movable:
                    type: [boolean, 'null']
                    description: It is null until the controller has looked at the server as it is.
                  reason:
                    type: [string, 'null']
                    description: Why it is not moved.
                  opted_out: {type: boolean, description: 'Whether the server''s own metadata has `green:movable=false`.'}
                  cold_move_window:
                    type: [string, 'null']
                    description: The server's own `green:cold_move_window`.
                  cloud_moves_servers: {type: boolean, description: Whether the operator lets consolidation act.}
                  checked:
                    type: [string, 'null']
                    format: date-time
                    description: When the controller last looked at all servers.
                required: [server, movable, reason, opted_out, cold_move_window, cloud_moves_servers, checked]
        '400': {$ref: '#/components/responses/bad_request'}
        '401': {$ref: '#/components/responses/unauthorized'}
        '403': {$ref: '#/components/responses/forbidden'}
        '404': {$ref: '#/components/responses/server_not_found'}
        '500': {$ref: '#/components/responses/internal_error'}
        '503': {$ref: '#/components/responses/cloud_unavailable_or_database_unavailable_or_keystone_unavailable'}
  /v1/sites:
    get:
      operationId: list_sites
      summary: List the sites, with their readings, targets and cooling.
      x-policy-rule: green:sites:read
      parameters:
      - {$ref: '#/components/parameters/GlobalRequestId'}
      responses:
        '200':
          description: OK
          headers:
            X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
          content:
            application/json:
              schema:
                type: object
                properties:
                  sites:
                    type: array
                    items: {$ref: '#/components/schemas/Site'}
                  controller: {$ref: '#/components/schemas/Controller'}
                required: [sites, controller]
        '401': {$ref: '#/components/responses/unauthorized'}
        '403': {$ref: '#/components/responses/forbidden'}
        '500': {$ref: '#/components/responses/internal_error'}
        '503': {$ref: '#/components/responses/database_unavailable_or_keystone_unavailable'}
  /v1/usage:
    get:
      operationId: list_usage
      summary: Sum the energy, its cost and its carbon, by project, server or host.
      x-policy-rule: green:usage:read
      parameters:
      - name: by
        in: query
        description: What each row sums. `host` needs `green:usage:all_projects`.
        schema:
          type: string
          enum: [project, server, host]
      - name: since
        in: query
        description: The first day. By default it is the first of the last day's month.
        schema: {type: string, format: date}
      - name: until
        in: query
        description: The last day, in UTC. By default it is today.
        schema: {type: string, format: date}
      - name: project_id
        in: query
        description: Sum only this project. This needs `green:usage:all_projects`.
        schema: {type: string}
      - name: period
        in: query
        description: Give rows for each month or day. By default it is `total`.
        schema:
          type: string
          enum: [total, month, day]
      - name: share
        in: query
        description: Share out the energy of empty and sleeping hosts by the vCPUs that are `reserved`, or by each server's
          own `use`. With `none`, which is the default, it stays in the row whose id is empty.
        schema:
          type: string
          enum: [none, reserved, use]
      - name: all_projects
        in: query
        description: Include every project. This needs `green:usage:all_projects`.
        schema: {type: boolean}
      - name: marker
        in: query
        description: The `next_marker` of the page before.
        schema: {type: string}
      - name: limit
        in: query
        description: The size of a page, at most 1000.
        schema: {type: integer, minimum: 1}
      - {$ref: '#/components/parameters/GlobalRequestId'}
      responses:
        '200':
          description: OK
          headers:
            X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
          content:
            application/json:
              schema:
                type: object
                properties:
                  since: {type: string, format: date, description: This and `until` are wider than was asked if they would
                      divide a monthly total.}
                  until: {type: string, format: date}
                  kept_since:
                    type: [string, 'null']
                    format: date
                    description: There is no data for such rows before this day, or at all if it is null.
                  currency:
                    type: [string, 'null']
                  usage:
                    type: array
                    items: {$ref: '#/components/schemas/Usage'}
                  next_marker:
                    type: [string, 'null']
                    description: The `marker` of the next page. It is null on the last page.
                required: [since, until, kept_since, currency, usage, next_marker]
        '400': {$ref: '#/components/responses/bad_request'}
        '401': {$ref: '#/components/responses/unauthorized'}
        '403': {$ref: '#/components/responses/forbidden'}
        '500': {$ref: '#/components/responses/internal_error'}
        '503': {$ref: '#/components/responses/database_unavailable_or_keystone_unavailable'}
  /v1/workflows:
    post:
      operationId: submit_workflow
      summary: Submit a workflow. Each task needs a flavor and an image, of its own or from its template.
      x-policy-rule: green:jobs:submit
      parameters:
      - {$ref: '#/components/parameters/GlobalRequestId'}
      requestBody:
        required: true
        description: At most 4096 KiB.
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                name: {type: string, maxLength: 255, format: name, description: '1 to 255 printable characters, with no space
                    at either end'}
                start_within_s: {type: number, minimum: 0, description: 'a number of seconds, 0 or more'}
                templates:
                  type: object
                  additionalProperties: {$ref: '#/components/schemas/Template'}
                  description: an object
                tasks:
                  type: array
                  minItems: 1
                  maxItems: 2000
                  items: {$ref: '#/components/schemas/Task'}
                  description: a list of 1 to 2000 objects
              required: [start_within_s, tasks]
      responses:
        '201':
          description: Created
          headers:
            X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
          content:
            application/json:
              schema:
                type: object
                properties:
                  workflow: {$ref: '#/components/schemas/Workflow'}
                  dispatching: {type: boolean, description: 'False while no job can start: in maintenance, or with no acting
                      controller.'}
                required: [workflow, dispatching]
        '400': {$ref: '#/components/responses/bad_request'}
        '401': {$ref: '#/components/responses/unauthorized'}
        '403': {$ref: '#/components/responses/forbidden_or_trust_refused'}
        '409': {$ref: '#/components/responses/being_removed'}
        '413': {$ref: '#/components/responses/body_too_large'}
        '429': {$ref: '#/components/responses/queue_full'}
        '500': {$ref: '#/components/responses/internal_error'}
        '503': {$ref: '#/components/responses/cloud_unavailable_or_database_unavailable_or_jobs_closed_or_keystone_unavailable'}
    get:
      operationId: list_workflows
      summary: List workflows.
      x-policy-rule: green:jobs:read
      parameters:
      - name: all_projects
        in: query
        description: Include every project. This needs `green:jobs:all_projects`.
        schema: {type: boolean}
      - name: marker
        in: query
        description: The `next_marker` of the page before.
        schema: {type: string}
      - name: limit
        in: query
        description: The size of a page, at most 1000.
        schema: {type: integer, minimum: 1}
      - {$ref: '#/components/parameters/GlobalRequestId'}
      responses:
        '200':
          description: OK
          headers:
            X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
          content:
            application/json:
              schema:
                type: object
                properties:
                  workflows:
                    type: array
                    items: {$ref: '#/components/schemas/Workflow'}
                  next_marker:
                    type: [string, 'null']
                    description: The `marker` of the next page. It is null on the last page.
                  dispatching: {type: boolean, description: 'False while no job can start: in maintenance, or with no acting
                      controller.'}
                required: [workflows, next_marker, dispatching]
        '400': {$ref: '#/components/responses/bad_request'}
        '401': {$ref: '#/components/responses/unauthorized'}
        '403': {$ref: '#/components/responses/forbidden'}
        '500': {$ref: '#/components/responses/internal_error'}
        '503': {$ref: '#/components/responses/database_unavailable_or_keystone_unavailable'}
  /v1/workflows/{name}:
    get:
      operationId: show_workflow
      summary: Show a workflow and its progress.
      x-policy-rule: green:jobs:read
      parameters:
      - name: name
        in: path
        description: The id of the workflow.
        schema: {type: string}
        required: true
      - {$ref: '#/components/parameters/GlobalRequestId'}
      responses:
        '200':
          description: OK
          headers:
            X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
          content:
            application/json:
              schema:
                type: object
                properties:
                  workflow: {$ref: '#/components/schemas/Workflow'}
                  dispatching: {type: boolean, description: 'False while no job can start: in maintenance, or with no acting
                      controller.'}
                required: [workflow, dispatching]
        '401': {$ref: '#/components/responses/unauthorized'}
        '403': {$ref: '#/components/responses/forbidden'}
        '404': {$ref: '#/components/responses/workflow_not_found'}
        '500': {$ref: '#/components/responses/internal_error'}
        '503': {$ref: '#/components/responses/database_unavailable_or_keystone_unavailable'}
  /v1/workflows/{name}/cancel:
    post:
      operationId: cancel_workflow
      summary: Cancel every task of a workflow that has not ended.
      x-policy-rule: green:jobs:cancel
      parameters:
      - name: name
        in: path
        description: The id of the workflow.
        schema: {type: string}
        required: true
      - {$ref: '#/components/parameters/GlobalRequestId'}
      responses:
        '200':
          description: OK
          headers:
            X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
          content:
            application/json:
              schema:
                type: object
                properties:
                  workflow: {$ref: '#/components/schemas/Workflow'}
                  dispatching: {type: boolean, description: 'False while no job can start: in maintenance, or with no acting
                      controller.'}
                required: [workflow, dispatching]
        '401': {$ref: '#/components/responses/unauthorized'}
        '403': {$ref: '#/components/responses/forbidden'}
        '404': {$ref: '#/components/responses/workflow_not_found'}
        '500': {$ref: '#/components/responses/internal_error'}
        '503': {$ref: '#/components/responses/database_unavailable_or_keystone_unavailable'}
components:
  securitySchemes:
    keystone: {type: apiKey, in: header, name: X-Auth-Token}
  headers:
    RequestId:
      description: The id of this request in the log.
      schema: {type: string}
  parameters:
    GlobalRequestId:
      name: X-OpenStack-Request-Id
      in: header
      description: The caller's own id, as req-UUID.
      schema: {type: string}
  responses:
    bad_request:
      description: The code is bad_request.
      headers:
        X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
      content:
        application/json:
          schema: {$ref: '#/components/schemas/Error'}
      x-codes: [bad_request]
    being_removed:
      description: The code is being_removed.
      headers:
        X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
      content:
        application/json:
          schema: {$ref: '#/components/schemas/Error'}
      x-codes: [being_removed]
    being_removed_or_conflict:
      description: The code is being_removed or conflict.
      headers:
        X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
      content:
        application/json:
          schema: {$ref: '#/components/schemas/Error'}
      x-codes: [being_removed, conflict]
    body_too_large:
      description: The code is body_too_large.
      headers:
        X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
      content:
        application/json:
          schema: {$ref: '#/components/schemas/Error'}
      x-codes: [body_too_large]
    booking_not_found:
      description: The code is booking_not_found.
      headers:
        X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
      content:
        application/json:
          schema: {$ref: '#/components/schemas/Error'}
      x-codes: [booking_not_found]
    burst_not_found:
      description: The code is burst_not_found.
      headers:
        X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
      content:
        application/json:
          schema: {$ref: '#/components/schemas/Error'}
      x-codes: [burst_not_found]
    cloud_unavailable_or_database_unavailable_or_jobs_closed_or_keystone_unavailable:
      description: The code is cloud_unavailable or database_unavailable or jobs_closed or keystone_unavailable.
      headers:
        X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
      content:
        application/json:
          schema: {$ref: '#/components/schemas/Error'}
      x-codes: [cloud_unavailable, database_unavailable, jobs_closed, keystone_unavailable]
    cloud_unavailable_or_database_unavailable_or_keystone_unavailable:
      description: The code is cloud_unavailable or database_unavailable or keystone_unavailable.
      headers:
        X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
      content:
        application/json:
          schema: {$ref: '#/components/schemas/Error'}
      x-codes: [cloud_unavailable, database_unavailable, keystone_unavailable]
    conflict:
      description: The code is conflict.
      headers:
        X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
      content:
        application/json:
          schema: {$ref: '#/components/schemas/Error'}
      x-codes: [conflict]
    conflict_or_order_refused:
      description: The code is conflict or order_refused.
      headers:
        X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
      content:
        application/json:
          schema: {$ref: '#/components/schemas/Error'}
      x-codes: [conflict, order_refused]
    database_unavailable_or_keystone_unavailable:
      description: The code is database_unavailable or keystone_unavailable.
      headers:
        X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
      content:
        application/json:
          schema: {$ref: '#/components/schemas/Error'}
      x-codes: [database_unavailable, keystone_unavailable]
    forbidden:
      description: The code is forbidden.
      headers:
        X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
      content:
        application/json:
          schema: {$ref: '#/components/schemas/Error'}
      x-codes: [forbidden]
    forbidden_or_trust_refused:
      description: The code is forbidden or trust_refused.
      headers:
        X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
      content:
        application/json:
          schema: {$ref: '#/components/schemas/Error'}
      x-codes: [forbidden, trust_refused]
    host_not_found:
      description: The code is host_not_found.
      headers:
        X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
      content:
        application/json:
          schema: {$ref: '#/components/schemas/Error'}
      x-codes: [host_not_found]
    internal_error:
      description: The code is internal_error.
      headers:
        X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
      content:
        application/json:
          schema: {$ref: '#/components/schemas/Error'}
      x-codes: [internal_error]
    job_not_found:
      description: The code is job_not_found.
      headers:
        X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
      content:
        application/json:
          schema: {$ref: '#/components/schemas/Error'}
      x-codes: [job_not_found]
    pool_not_found:
      description: The code is pool_not_found.
      headers:
        X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
      content:
        application/json:
          schema: {$ref: '#/components/schemas/Error'}
      x-codes: [pool_not_found]
    queue_full:
      description: The code is queue_full.
      headers:
        X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
      content:
        application/json:
          schema: {$ref: '#/components/schemas/Error'}
      x-codes: [queue_full]
    rate_not_found:
      description: The code is rate_not_found.
      headers:
        X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
      content:
        application/json:
          schema: {$ref: '#/components/schemas/Error'}
      x-codes: [rate_not_found]
    server_not_found:
      description: The code is server_not_found.
      headers:
        X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
      content:
        application/json:
          schema: {$ref: '#/components/schemas/Error'}
      x-codes: [server_not_found]
    too_many_bookings:
      description: The code is too_many_bookings.
      headers:
        X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
      content:
        application/json:
          schema: {$ref: '#/components/schemas/Error'}
      x-codes: [too_many_bookings]
    too_many_pools:
      description: The code is too_many_pools.
      headers:
        X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
      content:
        application/json:
          schema: {$ref: '#/components/schemas/Error'}
      x-codes: [too_many_pools]
    too_many_rates:
      description: The code is too_many_rates.
      headers:
        X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
      content:
        application/json:
          schema: {$ref: '#/components/schemas/Error'}
      x-codes: [too_many_rates]
    unauthorized:
      description: The code is unauthorized.
      headers:
        X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
      content:
        application/json:
          schema: {$ref: '#/components/schemas/Error'}
      x-codes: [unauthorized]
    workflow_not_found:
      description: The code is workflow_not_found.
      headers:
        X-OpenStack-Request-Id: {$ref: '#/components/headers/RequestId'}
      content:
        application/json:
          schema: {$ref: '#/components/schemas/Error'}
      x-codes: [workflow_not_found]
  schemas:
    Action:
      title: Action
      type: object
      properties:
        time:
          type: [string, 'null']
          format: date-time
        host:
          type: [string, 'null']
        action: {type: string}
        advised: {type: boolean, description: 'Whether it was only advised, and not done.'}
        saving_w:
          type: [number, 'null']
        reason: {type: string}
      required: [time, host, action, advised, saving_w, reason]
    Booking:
      title: Booking
      type: object
      properties:
        id: {type: string}
        name:
          type: [string, 'null']
        flavor: {type: string}
        count: {type: integer}
        zone:
          type: [string, 'null']
        weekly:
          type: [string, 'null']
          description: Its days and time. It is null for a booking with one start.
        time_zone:
          type: [string, 'null']
          description: The time zone of `weekly`.
        duration_s: {type: number}
        next_start:
          type: [string, 'null']
          format: date-time
          description: The start that is under way, or else the next one.
        arrived: {type: integer, description: 'How many of its servers are counted as there, since the latest start.'}
        checked: {type: boolean, description: Whether a controller has looked for problems yet.}
        problem:
          type: [string, 'null']
        created_by: {type: string}
      required: [id, name, flavor, count, zone, weekly, time_zone, duration_s, next_start, arrived, checked, problem, created_by]
    Burst:
      title: Burst
      type: object
      properties:
        id: {type: string}
        group: {type: string, description: 'The cell, zone or aggregate.'}
        hour:
          type: [string, 'null']
          format: date-time
          description: The start of the hour in which it happened.
        rise:
          type: object
          additionalProperties: {type: number}
          description: The rise in the use of each resource.
      required: [id, group, hour, rise]
    Candidate:
      title: Candidate
      type: object
      properties:
        host: {type: string}
        rank: {type: integer}
        score:
          type: [number, 'null']
        load_pct:
          type: [number, 'null']
        power_w:
          type: [number, 'null']
        added_w:
          type: [number, 'null']
        idle_w:
          type: [number, 'null']
        empty: {type: boolean}
        stay_h:
          type: [number, 'null']
        avoided: {type: string}
      required: [host, rank, score, load_pct, power_w, added_w, idle_w, empty, stay_h, avoided]
    Controller:
      title: Controller
      type: object
      properties:
        acting: {type: boolean, description: Whether a controller has finished a cycle lately.}
        name:
          type: [string, 'null']
        mode:
          type: [string, 'null']
        last_cycle:
          type: [string, 'null']
          format: date-time
        sleep_suspended:
          type: array
          items: {type: string}
          description: The reasons why no host is put to sleep.
        clock_problems:
          type: array
          items: {type: string}
          description: The steps of clocks, and their differences, that have been noticed.
        held_requests: {type: integer, description: The number of requests that waited for hosts in the last cycle.}
        notices:
          type: array
          items:
            type: object
            properties:
              controller: {type: string}
              subject: {type: string}
              text: {type: string}
              is_failure: {type: boolean}
            required: [controller, subject, text, is_failure]
          description: What the running controllers have found wrong with their configuration or their inventory.
      required: [acting, name, mode, last_cycle, sleep_suspended, clock_problems, held_requests, notices]
    Cooling:
      title: Cooling
      type: object
      properties:
        mode: {type: string}
        setting:
          type: [string, 'null']
        confirmed:
          type: [string, 'null']
        problem:
          type: [string, 'null']
        safe: {type: string}
        limit_c: {type: number}
        error_c:
          type: [number, 'null']
        redline_c: {type: number}
      required: [mode, setting, confirmed, problem, safe, limit_c, error_c, redline_c]
    Decision:
      title: Decision
      type: object
      properties:
        id: {type: string}
        time:
          type: [string, 'null']
          format: date-time
        server: {type: string}
        host:
          type: [string, 'null']
          description: The first host in Nova's sum of all weighers, if that is known.
        preferred:
          type: [string, 'null']
          description: The first host in the order of nova-green's weigher.
        mode: {type: string}
        scheduler: {type: string}
        policy: {type: string}
        vcpus: {type: number}
        ram_gb: {type: number}
        hosts: {type: integer, description: The number of hosts that were weighed.}
        candidates:
          type: array
          items: {$ref: '#/components/schemas/Candidate'}
        over_limit:
          type: array
          items: {type: string}
          description: Some of the hosts that the filter found too busy.
      required: [id, time, server, host, preferred, mode, scheduler, policy, vcpus, ram_gb, hosts, candidates, over_limit]
    Demand:
      title: Demand
      type: object
      properties:
        reason: {type: string}
        size:
          type: object
          additionalProperties: {type: number}
          description: The amount of each resource in one piece.
        wanted: {type: number, description: The number of such pieces that should be free.}
        free: {type: number, description: The number of such pieces that fit on awake hosts.}
      required: [reason, size, wanted, free]
    Drain:
      title: Drain
      type: object
      properties:
        host: {type: string}
        relief: {type: boolean, description: 'Whether the moves only relieve an overload, and do not empty the host.'}
        rebalance: {type: boolean, description: Whether they only put busy servers where their watts are cheaper.}
        saving_w: {type: number}
        gain_kwh: {type: number}
        moves:
          type: array
          items:
            type: object
            properties:
              server: {type: string}
              target: {type: string}
              cold: {type: boolean}
            required: [server, target, cold]
      required: [host, relief, rebalance, saving_w, gain_kwh, moves]
    Error:
      title: Error
      type: object
      properties:
        error:
          type: object
          properties:
            status: {type: integer}
            code: {type: string}
            message: {type: string}
          required: [status, code, message]
      required: [error]
    Headroom:
      title: Headroom
      type: object
      properties:
        time:
          type: [string, 'null']
          format: date-time
        lean: {type: boolean}
        why: {type: string, description: 'Why the headroom is lean, or why it is not.'}
        demands:
          type: array
          items: {$ref: '#/components/schemas/Demand'}
      required: [time, lean, why, demands]
    Host:
      title: Host
      type: object
      properties:
        host: {type: string}
        state: {type: string, description: 'The phase, or quarantined, disabled, down, unreachable, missing or unknown.'}
        managed: {type: boolean}
        zone:
          type: [string, 'null']
        phase:
          type: string
          enum: [awake, disabling, stopping, asleep, waking, enabling]
        phase_since:
          type: [string, 'null']
          format: date-time
        phase_reason:
          type: [string, 'null']
        awake_because:
          type: array
          items: {type: string}
          description: The reasons why it does not sleep.
        hold_until:
          type: [string, 'null']
          format: date-time
          description: A hold that lasts until it is released ends in the year 9999.
        hold_reason:
          type: [string, 'null']
        order:
          type: [string, 'null']
          enum: [wake, sleep, null]
          description: The operator's order that the controller has yet to carry out.
        order_reason:
          type: [string, 'null']
        asleep_by_order: {type: boolean, description: 'Whether it sleeps by an order, and so is not woken for headroom.'}
        cannot_wake:
          type: [string, 'null']
          description: Why it will not come back without the operator's help.
        quarantine:
          type: [string, 'null']
        failures: {type: integer}
        wake_s:
          type: [number, 'null']
          description: The last measured time from power-on to service.
        saving_w:
          type: [number, 'null']
        saved_kwh: {type: number}
        advised_kwh: {type: number}
        power_w:
          type: [number, 'null']
        power_scope:
          type: [string, 'null']
        power_source:
          type: [string, 'null']
        inlet_c:
          type: [number, 'null']
        sensor_problem:
          type: [string, 'null']
        bmc_unreachable: {type: boolean}
        report_source:
          type: [string, 'null']
          description: 'Where its load and identity come from: sampler or prometheus.'
        report_age_s:
          type: [number, 'null']
        load_pct:
          type: [number, 'null']
        nova_version:
          type: [integer, 'null']
        model:
          type: [string, 'null']
          description: The maker, product and CPU, as its sampler reports them.
        curve_status:
          type: [string, 'null']
        curve_scope:
          type: [string, 'null']
        curve_w:
          type: [array, 'null']
          items: {type: number}
          description: The watts at 0%, 10% and so on up to 100% of load.
        curve_measured_pct:
          type: [array, 'null']
          items: {type: integer}
          description: The lowest and highest load that the curve was measured at.
        curve_rest_from:
          type: [array, 'null']
          items: {type: string}
          description: 'Where the rest of the curve comes from: same_model, similar_hosts or typical_server.'
        curve_peers:
          type: [integer, 'null']
          description: The number of hosts that the curve borrows from.
        last_action:
          anyOf:
          - {$ref: '#/components/schemas/Action'}
          - {type: 'null'}
      required: [host, state, managed, zone, phase, phase_since, phase_reason, awake_because, hold_until, hold_reason, order,
        order_reason, asleep_by_order, cannot_wake, quarantine, failures, wake_s, saving_w, saved_kwh, advised_kwh, power_w,
        power_scope, power_source, inlet_c, sensor_problem, bmc_unreachable, report_source, report_age_s, load_pct, nova_version,
        model, curve_status, curve_scope, curve_w, curve_measured_pct, curve_rest_from, curve_peers, last_action]
    HostHour:
      title: HostHour
      type: object
      properties:
        hour:
          type: [string, 'null']
          format: date-time
        energy_kwh: {type: number}
        metered_kwh: {type: number}
        estimated_kwh: {type: number}
        on_s: {type: number}
        switching_s: {type: number, description: The time for which it was waking or shutting down.}
        off_s: {type: number}
        load_pct: {type: number}
      required: [hour, energy_kwh, metered_kwh, estimated_kwh, on_s, switching_s, off_s, load_pct]
    HostWithActions:
      title: HostWithActions
      type: object
      properties:
        host: {type: string}
        state: {type: string, description: 'The phase, or quarantined, disabled, down, unreachable, missing or unknown.'}
        managed: {type: boolean}
        zone:
          type: [string, 'null']
        phase:
          type: string
          enum: [awake, disabling, stopping, asleep, waking, enabling]
        phase_since:
          type: [string, 'null']
          format: date-time
        phase_reason:
          type: [string, 'null']
        awake_because:
          type: array
          items: {type: string}
          description: The reasons why it does not sleep.
        hold_until:
          type: [string, 'null']
          format: date-time
          description: A hold that lasts until it is released ends in the year 9999.
        hold_reason:
          type: [string, 'null']
        order:
          type: [string, 'null']
          enum: [wake, sleep, null]
          description: The operator's order that the controller has yet to carry out.
        order_reason:
          type: [string, 'null']
        asleep_by_order: {type: boolean, description: 'Whether it sleeps by an order, and so is not woken for headroom.'}
        cannot_wake:
          type: [string, 'null']
          description: Why it will not come back without the operator's help.
        quarantine:
          type: [string, 'null']
        failures: {type: integer}
        wake_s:
          type: [number, 'null']
          description: The last measured time from power-on to service.
        saving_w:
          type: [number, 'null']
        saved_kwh: {type: number}
        advised_kwh: {type: number}
        power_w:
          type: [number, 'null']
        power_scope:
          type: [string, 'null']
        power_source:
          type: [string, 'null']
        inlet_c:
          type: [number, 'null']
        sensor_problem:
          type: [string, 'null']
        bmc_unreachable: {type: boolean}
        report_source:
          type: [string, 'null']
          description: 'Where its load and identity come from: sampler or prometheus.'
        report_age_s:
          type: [number, 'null']
        load_pct:
          type: [number, 'null']
        nova_version:
          type: [integer, 'null']
        model:
          type: [string, 'null']
          description: The maker, product and CPU, as its sampler reports them.
        curve_status:
          type: [string, 'null']
        curve_scope:
          type: [string, 'null']
        curve_w:
          type: [array, 'null']
          items: {type: number}
          description: The watts at 0%, 10% and so on up to 100% of load.
        curve_measured_pct:
          type: [array, 'null']
          items: {type: integer}
          description: The lowest and highest load that the curve was measured at.
        curve_rest_from:
          type: [array, 'null']
          items: {type: string}
          description: 'Where the rest of the curve comes from: same_model, similar_hosts or typical_server.'
        curve_peers:
          type: [integer, 'null']
          description: The number of hosts that the curve borrows from.
        last_action:
          anyOf:
          - {$ref: '#/components/schemas/Action'}
          - {type: 'null'}
        actions:
          type: array
          items: {$ref: '#/components/schemas/Action'}
      required: [host, state, managed, zone, phase, phase_since, phase_reason, awake_because, hold_until, hold_reason, order,
        order_reason, asleep_by_order, cannot_wake, quarantine, failures, wake_s, saving_w, saved_kwh, advised_kwh, power_w,
        power_scope, power_source, inlet_c, sensor_problem, bmc_unreachable, report_source, report_age_s, load_pct, nova_version,
        model, curve_status, curve_scope, curve_w, curve_measured_pct, curve_rest_from, curve_peers, last_action, actions]
    Job:
      title: Job
      type: object
      properties:
        id: {type: string}
        name: {type: string}
        state:
          type: string
          enum: [blocked, waiting, starting, running, ending, succeeded, failed, cancelled, skipped]
        reason: {type: string}
        project_id: {type: string}
        workflow:
          type: [string, 'null']
        after:
          type: array
          items: {type: string}
        flavor: {type: string}
        sites:
          type: array
          items: {type: string}
        zone:
          type: [string, 'null']
        server_id:
          type: [string, 'null']
        exit_status:
          type: [integer, 'null']
        failures: {type: integer}
        retries: {type: integer}
        on_end: {type: string}
        duration_s:
          type: [number, 'null']
        submitted:
          type: [string, 'null']
          format: date-time
        deadline:
          type: [string, 'null']
          format: date-time
        expected_start:
          type: [string, 'null']
          format: date-time
          description: An estimate, while the job waits.
        expected_because:
          type: [string, 'null']
        started:
          type: [string, 'null']
          format: date-time
        ended:
          type: [string, 'null']
          format: date-time
      required: [id, name, state, reason, project_id, workflow, after, flavor, sites, zone, server_id, exit_status, failures,
        retries, on_end, duration_s, submitted, deadline, expected_start, expected_because, started, ended]
    Maintenance:
      title: Maintenance
      type: object
      properties:
        'on': {type: boolean}
        reason: {type: string}
        since:
          type: [string, 'null']
          format: date-time
        not_awake:
          type: object
          additionalProperties: {type: string}
          description: The phase of each host that is not awake.
        cannot_wake:
          type: object
          additionalProperties: {type: string}
          description: The cause, for each of those that needs the operator's help.
        controller: {$ref: '#/components/schemas/Controller'}
      required: ['on', reason, since, not_awake, cannot_wake, controller]
    NumberedAction:
      title: NumberedAction
      type: object
      properties:
        time:
          type: [string, 'null']
          format: date-time
        host:
          type: [string, 'null']
        action: {type: string}
        advised: {type: boolean, description: 'Whether it was only advised, and not done.'}
        saving_w:
          type: [number, 'null']
        reason: {type: string}
        id: {type: integer}
      required: [time, host, action, advised, saving_w, reason, id]
    Plan:
      title: Plan
      type: object
      properties:
        time:
          type: [string, 'null']
          format: date-time
        mode: {type: string}
        suspended:
          type: array
          items: {type: string}
        saving_w: {type: number}
        moves: {type: integer}
        drains:
          type: array
          items: {$ref: '#/components/schemas/Drain'}
      required: [time, mode, suspended, saving_w, moves, drains]
    Pool:
      title: Pool
      type: object
      properties:
        id: {type: string}
        project_id: {type: string}
        name: {type: string}
        minimum: {type: integer}
        maximum:
          type: [integer, 'null']
        startup_s: {type: number}
        expiry_s: {type: number}
        utility:
          type: [object, 'null']
        method: {type: string}
        service_rate_per_s:
          type: [number, 'null']
        max_demand_per_s:
          type: [number, 'null']
        switch_cost: {type: number}
        sources:
          type: object
          additionalProperties: {type: object}
          description: Without green:pools:value, only the driver of each is shown.
        created:
          type: [string, 'null']
          format: date-time
        serving: {type: integer}
        target:
          type: [integer, 'null']
        mode:
          type: [string, 'null']
        reason:
          type: [string, 'null']
        demand_per_s:
          type: [number, 'null']
        response_ms:
          type: [number, 'null']
        values:
          type: [array, 'null']
          items: {type: number}
          description: The value of each number of servers, from 0 up.
        members:
          type: array
          items:
            type: object
            properties:
              id: {type: string}
              state: {type: string}
              problem: {type: string}
            required: [id, state, problem]
      required: [id, project_id, name, minimum, maximum, startup_s, expiry_s, utility, method, service_rate_per_s, max_demand_per_s,
        switch_cost, sources, created, serving, target, mode, reason, demand_per_s, response_ms, values, members]
    Rate:
      title: Rate
      type: object
      properties:
        kind:
          type: string
          enum: [price_per_kwh, carbon_g_per_kwh, pue]
          description: one of price_per_kwh, carbon_g_per_kwh, pue
        zone:
          type: [string, 'null']
        since: {type: string, format: date}
        value: {type: number}
      required: [kind, zone, since, value]
    Removal:
      title: Removal
      type: object
      properties:
        begun: {type: boolean}
        done: {type: boolean}
        left:
          type: object
          properties:
            jobs: {type: integer}
            trusts: {type: integer}
            pools: {type: integer}
            shelved_members: {type: integer}
            moves: {type: integer}
            hosts_not_awake: {type: integer}
          required: [jobs, trusts, pools, shelved_members, moves, hosts_not_awake]
        controller: {$ref: '#/components/schemas/Controller'}
      required: [begun, done, left, controller]
    Saving:
      title: Saving
      type: object
      properties:
        hours: {type: number, description: The hours for which there are accounts.}
        baseline_kwh:
          type: [number, 'null']
          description: What stock Nova would have drawn, with every host on.
        used_kwh:
          type: [number, 'null']
        metered_share:
          type: [number, 'null']
          description: The share of `used_kwh` that was metered, and not estimated.
        saved_kwh:
          type: [number, 'null']
        saved_low_kwh:
          type: [number, 'null']
        saved_high_kwh:
          type: [number, 'null']
        would_save_kwh:
          type: [number, 'null']
        saved_money:
          type: [number, 'null']
        saved_low_money:
          type: [number, 'null']
        saved_high_money:
          type: [number, 'null']
        would_save_money:
          type: [number, 'null']
        saved_co2_kg:
          type: [number, 'null']
        saved_low_co2_kg:
          type: [number, 'null']
        saved_high_co2_kg:
          type: [number, 'null']
        would_save_co2_kg:
          type: [number, 'null']
      required: [hours, baseline_kwh, used_kwh, metered_share, saved_kwh, saved_low_kwh, saved_high_kwh, would_save_kwh, saved_money,
        saved_low_money, saved_high_money, would_save_money, saved_co2_kg, saved_low_co2_kg, saved_high_co2_kg, would_save_co2_kg]
    SavingRow:
      title: SavingRow
      type: object
      properties:
        day: {type: string}
        month: {type: string}
        zone: {type: string}
        cause: {type: string}
        hours: {type: number, description: The hours for which there are accounts.}
        baseline_kwh:
          type: [number, 'null']
          description: What stock Nova would have drawn, with every host on.
        used_kwh:
          type: [number, 'null']
        metered_share:
          type: [number, 'null']
          description: The share of `used_kwh` that was metered, and not estimated.
        saved_kwh:
          type: [number, 'null']
        saved_low_kwh:
          type: [number, 'null']
        saved_high_kwh:
          type: [number, 'null']
        would_save_kwh:
          type: [number, 'null']
        saved_money:
          type: [number, 'null']
        saved_low_money:
          type: [number, 'null']
        saved_high_money:
          type: [number, 'null']
        would_save_money:
          type: [number, 'null']
        saved_co2_kg:
          type: [number, 'null']
        saved_low_co2_kg:
          type: [number, 'null']
        saved_high_co2_kg:
          type: [number, 'null']
        would_save_co2_kg:
          type: [number, 'null']
      required: [hours, baseline_kwh, used_kwh, metered_share, saved_kwh, saved_low_kwh, saved_high_kwh, would_save_kwh, saved_money,
        saved_low_money, saved_high_money, would_save_money, saved_co2_kg, saved_low_co2_kg, saved_high_co2_kg, would_save_co2_kg]
    Signal:
      title: Signal
      type: object
      properties:
        value:
          type: [number, 'null']
        unit: {type: string}
        age_s:
          type: [number, 'null']
        stale: {type: boolean}
        problem:
          type: [string, 'null']
      required: [value, unit, age_s, stale, problem]
    Site:
      title: Site
      type: object
      properties:
        site: {type: string}
        time:
          type: [string, 'null']
          format: date-time
        current: {type: boolean, description: 'Whether the last check is recent. If it is not, the other fields are old.'}
        zone:
          type: [string, 'null']
        objective: {type: string}
        policy: {type: string}
        state: {type: string}
        why: {type: string}
        doubts:
          type: array
          items: {type: string}
          description: Every reason for the safe setting in this slot.
        signals:
          type: object
          additionalProperties: {$ref: '#/components/schemas/Signal'}
        forecasts:
          type: object
          additionalProperties:
            type: object
            properties:
              until:
                type: [string, 'null']
                format: date-time
              problem:
                type: [string, 'null']
            required: [until, problem]
          description: How far each forecast reaches. Where `until` is null, the usual day stands in for it.
        cloud:
          type: [object, 'null']
          properties:
            busy: {type: number}
            awake: {type: number}
            it_w: {type: number}
          required: [busy, awake, it_w]
        targets:
          type: [object, 'null']
          properties:
            by: {type: string}
            capacity: {type: number}
            release: {type: number}
            thermal_shutdown: {type: boolean}
          required: [by, capacity, release, thermal_shutdown]
        cooling:
          anyOf:
          - {$ref: '#/components/schemas/Cooling'}
          - {type: 'null'}
      required: [site, time, current, zone, objective, policy, state, why, doubts, signals, forecasts, cloud, targets, cooling]
    Task:
      type: object
      additionalProperties: false
      properties:
        name: {type: string, maxLength: 255, format: name, description: '1 to 255 printable characters, with no space at either
            end'}
        kind: {type: string, maxLength: 255, format: name, description: '1 to 255 printable characters, with no space at either
            end'}
        template: {description: the name of one of the templates}
        after:
          type: array
          items: {type: string, maxLength: 255, format: name, description: '1 to 255 printable characters, with no space at
              either end'}
          description: a list of tasks' names
        input_bytes:
          type: object
          additionalProperties: {type: number, minimum: 0, maximum: 1.0e+18, description: 'a number from 0 to 1e+18, without
              quotes'}
          description: an object with a number of bytes for tasks that it comes after
        flavor:
          type: [string, 'null']
          maxLength: 255
          format: name
          description: a name or an id
        image:
          type: [string, 'null']
          maxLength: 255
          format: name
          description: a name or an id
        key_name:
          type: [string, 'null']
          maxLength: 255
          format: name
          description: a name or an id
        networks:
          anyOf:
          - anyOf:
            - enum: [auto, none]
            - type: array
              maxItems: 16
              items: {type: string, maxLength: 255, format: name, description: '1 to 255 printable characters, with no space
                  at either end'}
              description: a list of at most 16 names
            description: auto, none or a list of at most 16 names
          - {type: 'null'}
          description: auto, none or a list of at most 16 names
        ports:
          type: [array, 'null']
          maxItems: 16
          items: {type: string, maxLength: 255, format: name, description: '1 to 255 printable characters, with no space at
              either end'}
          description: a list of at most 16 names
        security_groups:
          type: [array, 'null']
          maxItems: 16
          items: {type: string, maxLength: 255, format: name, description: '1 to 255 printable characters, with no space at
              either end'}
          description: a list of at most 16 names
        user_data:
          type: [string, 'null']
          maxLength: 65535
          format: base64
          description: base64, of at most 65535 characters
        config_drive:
          type: [boolean, 'null']
          description: true or false
        boot_from_volume_gb:
          type: [integer, 'null']
          minimum: 1
          maximum: 1048576
          description: a whole number from 1 to 1048576
        properties:
          maxProperties: 64
          propertyNames: {type: string, maxLength: 255, format: name, description: '1 to 255 printable characters, with no
              space at either end'}
          type: [object, 'null']
          additionalProperties: {type: string, maxLength: 255, format: line, description: one line of at most 255 printable
              characters}
          description: an object of at most 64 names, each with a short text
        hints:
          maxProperties: 64
          propertyNames: {type: string, maxLength: 255, format: name, description: '1 to 255 printable characters, with no
              space at either end'}
          type: [object, 'null']
          additionalProperties:
            type: [string, array]
            maxLength: 255
            format: name
            description: a name or a list of at most 16 names
            maxItems: 16
            items: {type: string, maxLength: 255, format: name, description: '1 to 255 printable characters, with no space
                at either end'}
          description: an object of at most 64 names, each with a text or a list
        tags:
          type: [array, 'null']
          maxItems: 16
          items: {type: string, maxLength: 60, format: name, description: 'a text of up to 60 characters, with no / or comma',
            pattern: '^[^/,]*$'}
          description: a list of at most 16 tags
        sites:
          type: [array, 'null']
          maxItems: 16
          items: {type: string, maxLength: 255, format: name, description: '1 to 255 printable characters, with no space at
              either end'}
          description: a list of at most 16 names
        duration_s:
          type: [number, 'null']
          minimum: 0.001
          maximum: 31622400
          description: a number of seconds above 0, and at most a year
        on_end:
          type: [string, 'null']
          enum: [delete, shelve, null]
          description: delete or shelve
        retries:
          type: [integer, 'null']
          minimum: 0
          maximum: 10
          description: a whole number from 0 to 10
        require_status:
          type: [boolean, 'null']
          description: true or false
      required: [name]
      description: an object
      title: Task
    Template:
      type: object
      additionalProperties: false
      properties:
        flavor:
          type: [string, 'null']
          maxLength: 255
          format: name
          description: a name or an id
        image:
          type: [string, 'null']
          maxLength: 255
          format: name
          description: a name or an id
        key_name:
          type: [string, 'null']
          maxLength: 255
          format: name
          description: a name or an id
        networks:
          anyOf:
          - anyOf:
            - enum: [auto, none]
            - type: array
              maxItems: 16
              items: {type: string, maxLength: 255, format: name, description: '1 to 255 printable characters, with no space
                  at either end'}
              description: a list of at most 16 names
            description: auto, none or a list of at most 16 names
          - {type: 'null'}
          description: auto, none or a list of at most 16 names
        ports:
          type: [array, 'null']
          maxItems: 16
          items: {type: string, maxLength: 255, format: name, description: '1 to 255 printable characters, with no space at
              either end'}
          description: a list of at most 16 names
        security_groups:
          type: [array, 'null']
          maxItems: 16
          items: {type: string, maxLength: 255, format: name, description: '1 to 255 printable characters, with no space at
              either end'}
          description: a list of at most 16 names
        user_data:
          type: [string, 'null']
          maxLength: 65535
          format: base64
          description: base64, of at most 65535 characters
        config_drive:
          type: [boolean, 'null']
          description: true or false
        boot_from_volume_gb:
          type: [integer, 'null']
          minimum: 1
          maximum: 1048576
          description: a whole number from 1 to 1048576
        properties:
          maxProperties: 64
          propertyNames: {type: string, maxLength: 255, format: name, description: '1 to 255 printable characters, with no
              space at either end'}
          type: [object, 'null']
          additionalProperties: {type: string, maxLength: 255, format: line, description: one line of at most 255 printable
              characters}
          description: an object of at most 64 names, each with a short text
        hints:
          maxProperties: 64
          propertyNames: {type: string, maxLength: 255, format: name, description: '1 to 255 printable characters, with no
              space at either end'}
          type: [object, 'null']
          additionalProperties:
            type: [string, array]
            maxLength: 255
            format: name
            description: a name or a list of at most 16 names
            maxItems: 16
            items: {type: string, maxLength: 255, format: name, description: '1 to 255 printable characters, with no space
                at either end'}
          description: an object of at most 64 names, each with a text or a list
        tags:
          type: [array, 'null']
          maxItems: 16
          items: {type: string, maxLength: 60, format: name, description: 'a text of up to 60 characters, with no / or comma',
            pattern: '^[^/,]*$'}
          description: a list of at most 16 tags
        sites:
          type: [array, 'null']
          maxItems: 16
          items: {type: string, maxLength: 255, format: name, description: '1 to 255 printable characters, with no space at
              either end'}
          description: a list of at most 16 names
        duration_s:
          type: [number, 'null']
          minimum: 0.001
          maximum: 31622400
          description: a number of seconds above 0, and at most a year
        on_end:
          type: [string, 'null']
          enum: [delete, shelve, null]
          description: delete or shelve
        retries:
          type: [integer, 'null']
          minimum: 0
          maximum: 10
          description: a whole number from 0 to 10
        require_status:
          type: [boolean, 'null']
          description: true or false
      description: an object
      title: Template
    Usage:
      title: Usage
      type: object
      properties:
        project_id: {type: string}
        server: {type: string}
        host: {type: string}
        project_name:
          type: [string, 'null']
          description: The last name that keystone gave for the project.
        period: {type: string, description: 'The row''s month or day, such as 2026-03 or 2026-03-01.'}
        energy_kwh: {type: number, description: 'The energy, metered or estimated. It does not include the PUE.'}
        co2_kg: {type: number}
        rated_kwh: {type: number, description: The part of the energy whose carbon intensity is known.}
        partial_kwh: {type: number, description: The part of the energy from meters that cover only a part of the host.}
        metered_kwh: {type: number, description: The part of the energy that was metered. The rest is estimated.}
        shared_kwh: {type: number, description: The part of the energy that is a share of empty and sleeping hosts.}
        cost:
          type: [number, 'null']
          description: In the reply's `currency`. It is null if no price is known.
        priced_kwh: {type: number, description: The part of the energy whose price is known.}
      required: [energy_kwh, co2_kg, rated_kwh, partial_kwh, metered_kwh, shared_kwh, cost, priced_kwh]
    Version:
      title: Version
      type: object
      properties:
        id: {type: string}
        status: {type: string}
        links:
          type: array
          items:
            type: object
            properties:
              rel: {type: string}
              href: {type: string}
            required: [rel, href]
      required: [id, status, links]
    Worker:
      title: Worker
      type: object
      properties:
        scheduler: {type: string}
        pid: {type: integer}
        time:
          type: [string, 'null']
          format: date-time
        started:
          type: [string, 'null']
          format: date-time
        nova_version:
          type: [integer, 'null']
        settings: {type: object, description: The options of nova-scheduler that affect the weigher.}
        policy:
          type: [string, 'null']
        policy_problem: {type: string}
        dropped: {type: integer, description: 'The number of decisions that were not recorded, because its buffer was full.'}
        holds: {type: boolean, description: Whether it holds requests while hosts wake.}
      required: [scheduler, pid, time, started, nova_version, settings, policy, policy_problem, dropped, holds]
    Workflow:
      title: Workflow
      type: object
      properties:
        id: {type: string}
        name: {type: string}
        state:
          type: string
          enum: [blocked, waiting, starting, running, ending, succeeded, failed, cancelled, skipped]
        project_id: {type: string}
        tasks: {type: integer}
        progress:
          type: object
          additionalProperties: {type: integer}
          description: The number of tasks in each state.
        submitted:
          type: [string, 'null']
          format: date-time
        ended:
          type: [string, 'null']
          format: date-time
      required: [id, name, state, project_id, tasks, progress, submitted, ended]
