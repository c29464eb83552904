task: spring_prices
steps:
  - id: open_post
    action: goto
    url: /posts/7
    expect: css=form#post
    risk: read_only
  - id: keep_draft
    action: click
    target: css=#keep
    expect: text=Draft kept
    risk: write
  - id: go_live
    action: click
    target: css=#live
    expect: text=The post is live
    risk: irreversible
    gate: human_confirm
    description: Publish the spring prices
    impact: Every customer can read them at once.
    category: submit
    # The draft goes to the same URL, so this names the publish even if the agent announces nothing.
    requests: { methods: POST, paths: /posts/*/save, fields: { state: live } }
    snapshot: { url: "/api/posts/{path.2}", fields: [state] }

gate:
  step_id: go_live
  mode: block
  timeout: 30m
  on_timeout: hold
  require: explicit_confirm
