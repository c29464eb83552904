BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
-- It locks no row, and may be waiting for whoever reads its output.
SET LOCAL idle_in_transaction_session_timeout = 0
