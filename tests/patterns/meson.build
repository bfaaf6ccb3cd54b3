test_programs += {
  'patterns-batch': {'sources': files('batch.c', 'ledger.c')},
  'patterns-batch-time': {'sources': files('batch_time.c', 'ledger.c')},
  'patterns-calls': {'sources': files('calls.c')},
  'patterns-ticker': {'sources': files('ticker.c')},
}
