"""Decision records. Workers append them to a spool, which `store.RecordStore` loads into the database."""
