// Starts Swagger UI, without the badge that it would fetch from an outside validator.

SwaggerUIBundle({ url: "openapi.json", dom_id: "#reference", deepLinking: true, validatorUrl: null });
