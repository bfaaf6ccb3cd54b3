-- For wrk: sends as many requests at a time as the script's argument says, and reports in JSON.
function init(arguments)
    local depth = tonumber(arguments[1])
    local requests = string.rep(wrk.format(), depth)
    -- Without a request function, wrk calls no Lua under load.
    if depth > 1 then request = function() return requests end end
end

function done(summary, latency)
    local errors = summary.errors
    io.write(string.format('{"requests": %d, "p99": %d, "errors": %d}\n', summary.requests,
        latency:percentile(99),
        errors.connect + errors.read + errors.write + errors.status + errors.timeout))
end
