# SPDX-License-Identifier: MIT
# app.py, in Ruby.
require "json"

cache = []

run(lambda do |request|
  rows = Array.new(request["PATH_INFO"][1..].to_i) do |i|
    { id: i, name: "user-#{i}", tags: ["t#{i % 7}", "t#{i % 11}"],
      text: "x" * (100 + i * 37 % 900) }
  end
  cache.concat(rows.select { |row| row[:id] % 500 == 0 })
  [200, { "Content-Type" => "application/json" }, [JSON.generate(rows)]]
end)
