# One message for a job, however many of its ranks fire. Add your own integration to the receiver `people`.
route:
  receiver: people
  group_by: [run, job_id, alertname]
  routes:
    - matchers: [severity="info"]
      receiver: nobody

receivers:
  - name: people
  - name: nobody
