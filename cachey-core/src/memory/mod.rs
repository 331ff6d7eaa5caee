//! The concurrent table and its byte budget.
