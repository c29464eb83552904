<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="writegate" tests="{{ checks.len() }}" failures="{{ failures }}" errors="0">
    {%- for (name, failure) in checks %}
    <testcase classname="writegate" name="{{ name }}">{% if let Some(failure) = failure %}<failure message="{{ failure }}">{{ failure }}</failure>{% endif %}</testcase>
    {%- endfor %}
    <system-out>{{ text }}</system-out>
  </testsuite>
</testsuites>
