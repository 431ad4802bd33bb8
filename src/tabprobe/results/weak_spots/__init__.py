"""Which columns and edits the evasions rest on, and what verifying those columns gains."""
