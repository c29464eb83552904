BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
-- No idle timeout: the transaction locks no row, and may wait for a slow reader of its output.
SET LOCAL idle_in_transaction_session_timeout = 0
