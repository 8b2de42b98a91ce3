rule_files: [alerts.yml]

scrape_configs:
  - job_name: ferrymq
    scheme: https
    # Each data root has a CA of its own, so this file may need several. On loopback, leave out all three settings.
    tls_config: { ca_file: ferrymq-ca.pem, server_name: ferrymq }
    basic_auth: { username: monitor, password_file: ferrymq-password }
    static_configs:
      - targets: ["mq.example.com:9414"]
