openapi: 3.0.3
info: { title: A bank with no idempotency keys, version: "1" }
servers: [{ url: "https://bank.example.com" }]
paths:
  /transfers:
    get:
      responses:
        "200":
          description: The transfers so far
          content:
            application/json:
              schema: { type: array, items: { $ref: "#/components/schemas/Transfer" } }
    post:
      responses:
        "201": { $ref: "#/components/responses/Transfer" }
  /transfers/{id}:
    get:
      parameters: [{ name: id, in: path, required: true, schema: { type: string } }]
      responses:
        "200": { $ref: "#/components/responses/Transfer" }
components:
  responses:
    Transfer:
      description: One transfer
      content:
        application/json:
          schema: { $ref: "#/components/schemas/Transfer" }
  schemas:
    Transfer:
      type: object
      properties:
        id: { type: string }
        reference: { type: string }
        amount: { type: integer }
