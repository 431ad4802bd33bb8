name: schema
