"""From estimates to sentences, figures, tables, reports and the paper."""
