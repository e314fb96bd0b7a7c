-- Runs on nodes. A node is one Celery worker: its processes, its long slots, and one lease for all the jobs it holds.

local SWEEP_SECONDS = 0.25
local SWEEP_BATCH = 200

-- Only a node that is warm and not draining has slots.
local function free_slots(node)
  local free = tonumber(call('HGET', key('slots'), node) or 0)
  for _, id in ipairs(call('SMEMBERS', key('held', node))) do
    if get(id, 'lane') == 'long' then free = free - 1 end
  end
  return free
end

local function hold(node, id)
  set(id, 'node', node)
  call('SADD', key('held', node), id)
  call('ZADD', key('nodes'), 'NX', now + 2, node) -- A node that was given up for dead must be watched again.
end

-- Reserve the node's free slots for the oldest waiting jobs. The caller sends their messages.
local function promote(node)
  local promoted = {}
  for _ = 1, free_slots(node) do
    local id = call('ZPOPMIN', key('waiting'))[1]
    if not id then break end
    hold(node, id)
    call('ZADD', key('sent'), now, id)
    table.insert(promoted, id)
  end
  return promoted
end

-- Try a job again after its process died. With no `retry` policy it was not to blame.
local function recover(id, retry)
  if retry and get(id, 'status') == 'running' then
    count('lost_runs', get(id, 'kind'))
    if call('HINCRBY', key('job', id), 'deaths', 1) >= retry.attempts then return conclude(id, 'failed', retry.error) end
  end
  requeue(id)
end

-- The run that a process is on, or nil.
local function run_of(node, pid)
  local entry = call('HGET', key('processes', node), pid)
  return entry and entry ~= '' and cjson.decode(entry) or nil
end

-- A process announces that it is warm.
function commands.enlist(a)
  call('HSET', key('processes', a.node), a.pid, '')
end

-- Returns the job's record, or false if it is not to be run here.
function commands.claim(a)
  local run = a.run
  if not is_current(run) then
    local status, lane, node, kind, queued = get(run.id, 'status', 'lane', 'node', 'kind', 'queued')
    if status ~= 'queued' or (lane == 'long' and node ~= run.node) then return false end
    call('ZREM', key('sent'), run.id)
    hold(run.node, run.id)
    set(run.id, 'token', run.token, 'started', now)
    call('HSET', key('processes', run.node), run.pid, cjson.encode(run))
    observe('wait', kind, now - queued)
    announce(run.id, 'running', 'starting', 0)
  end
  return call('HGETALL', key('job', run.id))
end

-- False tells the run to stop.
function commands.pulse(a)
  if not is_current(a.run) then return false end
  local phase, fraction = get(a.run.id, 'phase', 'fraction')
  if phase ~= a.phase or math.abs(a.fraction - fraction) >= 0.01 then
    announce(a.run.id, 'running', a.phase, a.fraction)
  end
  return true
end

-- A run has outlived the short budget: it carries on in a free slot, or else the job waits for one.
function commands.extend(a)
  if not is_current(a.run) then return false end
  if get(a.run.id, 'lane') == 'long' then return true end
  local has_slot = free_slots(a.run.node) > 0
  set(a.run.id, 'lane', 'long')
  if not has_slot then
    count('handovers', get(a.run.id, 'kind'))
    requeue(a.run.id)
  end
  return has_slot
end

-- End a run, with `result` or `error` unless it is known to be stale. Returns the jobs that take its slot.
function commands.finish(a)
  local run = a.run
  if is_current(run) then
    if a.result then set(run.id, 'result', a.result) end
    if a.draws then set(run.id, 'draws', a.draws) end
    conclude(run.id, a.result and 'succeeded' or 'failed', a.error)
  end
  local listed = run_of(run.node, run.pid)
  if listed and listed.token == run.token then commands.enlist(run) end
  return promote(run.node)
end

function commands.fail(a)
  if is_current(a.run) then conclude(a.run.id, 'failed', a.error) end
end

function commands.bury(a)
  local run = run_of(a.node, a.pid)
  if run and is_current(run) then recover(run.id, a.retry) end
  call('HDEL', key('processes', a.node), a.pid)
end

function commands.retire(a)
  for _, id in ipairs(call('SMEMBERS', key('held', a.node))) do recover(id, a.retry) end
  call('ZREM', key('nodes'), a.node)
  call('HDEL', key('slots'), a.node)
  call('DEL', key('queue', a.node))
  call('EXPIRE', key('processes', a.node), 3600) -- A node that was only paused needs this to stop its stale runs.
end

-- Renew a node's lease. Returns the jobs promoted to it, and what each of its processes is doing.
function commands.beat(a)
  call('ZADD', key('nodes'), now + a.lease_seconds, a.node)
  call('HSET', key('slots'), a.node, a.slots)
  call('PERSIST', key('processes', a.node))
  local processes = {}
  for _, pid in ipairs(call('HKEYS', key('processes', a.node))) do
    local process = {pid = tonumber(pid), run = run_of(a.node, pid)}
    if process.run and is_current(process.run) then
      local lane, started, seconds = get(process.run.id, 'lane', 'started', 'seconds')
      process.lane, process.elapsed, process.seconds = lane, now - started, tonumber(seconds)
    end
    table.insert(processes, cjson.encode(process))
  end
  return {promote(a.node), processes}
end

-- Recover from dead nodes and delete what is past retention. Returns {id, node} of jobs whose message may be lost.
function commands.sweep(a)
  local since_last = now - (call('GET', key('swept')) or 0)
  if since_last >= 0 and since_last < SWEEP_SECONDS then return false end -- Another node has just done it.
  call('SET', key('swept'), now)
  if since_last > a.lease_seconds / 2 then
    -- Redis itself may have been away, in which case no node could renew.
    for _, node in ipairs(call('ZRANGE', key('nodes'), 0, -1)) do
      call('ZADD', key('nodes'), now + a.lease_seconds, node)
    end
  end
  for _, node in ipairs(call('ZRANGEBYSCORE', key('nodes'), '-inf', now)) do
    commands.retire({node = node, retry = a.retry})
  end
  local expired = call('ZRANGEBYSCORE', key('ended'), '-inf', now - a.retention_seconds, 'LIMIT', 0, SWEEP_BATCH)
  for _, id in ipairs(expired) do
    if call('EXISTS', key('users', id)) == 1 then call('ZADD', key('ended'), now, id) else remove(id) end
  end

  local unclaimed = {}
  for _, id in ipairs(call('ZRANGEBYSCORE', key('sent'), '-inf', now - a.patience, 'LIMIT', 0, SWEEP_BATCH)) do
    call('ZADD', key('sent'), now, id)
    table.insert(unclaimed, {id, get(id, 'node') or ''})
  end
  return unclaimed
end

-- Queue depths, cache size, the nodes that take work as {name, slots}, and the counters.
function commands.census()
  local running, ready = 0, {}
  for _, node in ipairs(call('ZRANGEBYSCORE', key('nodes'), now, '+inf')) do
    running = running + call('SCARD', key('held', node))
    local slots = tonumber(call('HGET', key('slots'), node) or 0)
    if slots > 0 then table.insert(ready, {node, slots}) end
  end
  local short, long = call('ZCARD', key('sent')), call('ZCARD', key('waiting'))
  return {short, long, running, cached_bytes(), ready, call('HGETALL', key('metrics'))}
end
