"""Systems by columns: the tables and pages that the commands show."""
