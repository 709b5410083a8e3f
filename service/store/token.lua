-- What names the stored version of a series: '' if there is none, and a stand-in if its state is too damaged to say.
local function token_of(state, hash)
  local token = redis.pcall('GETRANGE', state, 8, 15)
  if type(token) == 'string' and #token == 8 then return token end
  return redis.call('EXISTS', hash) == 1 and 'damaged!' or ''
end
