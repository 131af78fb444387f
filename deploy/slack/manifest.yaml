# Paste this at https://api.slack.com/apps under Create New App, From a manifest.
# Make one app for each installation: Slack hands each click to any one of an app's connections.
display_information:
  name: Agent 99
  description: Investigates incidents, and runs a runbook once a person approves it.
  background_color: "#1b2430"
features:
  bot_user:
    display_name: agent99
    always_online: true
oauth_config:
  scopes:
    bot:
      - app_mentions:read
      - channels:history
      - channels:read
      - chat:write
      - groups:history
      - groups:read
      - usergroups:read
      - users:read
settings:
  event_subscriptions:
    bot_events:
      - app_mention
  interactivity:
    is_enabled: true
  org_deploy_enabled: false
  socket_mode_enabled: true
  token_rotation_enabled: false
