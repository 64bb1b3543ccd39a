"""What the tests build: small wheels, an index on loopback that serves them, and catalogs that use them."""
