<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="writegate" tests="{{ cases.len() }}" failures="{{ failures }}" errors="0">
    {%- for case in cases %}
    <testcase classname="{{ case.class }}" name="{{ case.name }}">{% if let Some(failure) = case.failure %}<failure message="{{ failure }}">{{ failure }}</failure>{% endif %}</testcase>
    {%- endfor %}
    <system-out>{{ text }}</system-out>
  </testsuite>
</testsuites>
