"""Decision records: the spool that workers write, the store that it is loaded into, and what reads them."""
