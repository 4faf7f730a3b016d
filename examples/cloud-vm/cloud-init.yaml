#cloud-config
# The user data of a VM that serves the endpoint. Change the package's address, and put the text of
# a fresh join file below. That is a secret for a day, so let only administrators read user data.
write_files:
  - path: /run/kubefront-join.yaml
    permissions: "0600"
    content: |
      The text of join.yaml, indented like this line.
runcmd:
  - [curl, --fail, --location, --output, /run/kubefront.deb, "https://example.com/kubefront_amd64.deb"]
  - [apt-get, install, --yes, /run/kubefront.deb]
  - [kubefront, join, /run/kubefront-join.yaml]
  - [rm, /run/kubefront.deb, /run/kubefront-join.yaml]
